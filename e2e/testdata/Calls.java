import java.io.ByteArrayInputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Calls URL...: makes the same calls to the mirror at each, and prints their outcomes, with an empty line after each URL's. */
public class Calls {
  private static final byte[] UPLOAD = new byte[1 << 20];

  public static void main(String[] args) throws Exception {
    for (String url : args) {
      HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
      for (HttpRequest.Builder call : calls(url)) {
        HttpResponse<byte[]> reply = client.send(call.header("Host", "shop.example").build(), HttpResponse.BodyHandlers.ofByteArray());
        Map<String, List<String>> headers = new TreeMap<>(reply.headers().map());
        headers.keySet().removeAll(List.of("date", "connection", "keep-alive"));
        System.out.println(reply.statusCode() + " " + headers + " " + Arrays.hashCode(reply.body()));
      }
      // By default it offers an upgrade to h2c, which a server may take or leave.
      HttpResponse<String> reply = HttpClient.newHttpClient().send(to(url + "/file").build(), HttpResponse.BodyHandlers.ofString());
      System.out.println(reply.statusCode() + " " + reply.body().length() + "\n");
    }
  }

  private static List<HttpRequest.Builder> calls(String url) {
    return List.of(
        to(url + "/a%20b?c=%2F").header("X-Twice", "1").header("X-Twice", "2"),
        to(url + "/file").method("HEAD", BodyPublishers.noBody()),
        to(url + "/file").header("Range", "bytes=5-14"),
        to(url + "/status?204").DELETE(),
        to(url + "/gzip").header("Accept-Encoding", "gzip"),
        to(url + "/headers"),
        to(url).POST(BodyPublishers.ofByteArray(UPLOAD)).expectContinue(true),
        to(url).PUT(BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(UPLOAD))));
  }

  private static HttpRequest.Builder to(String url) {
    return HttpRequest.newBuilder(URI.create(url));
  }
}
