import java.io.FileInputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Posts CERTIFICATE URL PATH...: posts to all paths at once on one connection, and prints each outcome. */
public class Posts {
  public static void main(String[] args) throws Exception {
    HttpClient client = HttpClient.newBuilder().sslContext(trusting(args[0])).build();
    client.send(post(args[1]), HttpResponse.BodyHandlers.discarding()); // opens the connection
    List<CompletableFuture<Void>> posts = new ArrayList<>();
    for (int i = 2; i < args.length; i++) {
      posts.add(
          client
              .sendAsync(post(args[1] + args[i]), HttpResponse.BodyHandlers.ofString())
              .handle((r, failure) -> r == null ? failure : r.version() + " " + r.statusCode() + " " + r.body())
              .thenAccept(System.out::println));
    }
    posts.forEach(CompletableFuture::join);
  }

  private static HttpRequest post(String url) {
    return HttpRequest.newBuilder(URI.create(url)).POST(HttpRequest.BodyPublishers.ofString("order")).build();
  }

  private static SSLContext trusting(String file) throws Exception {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null);
    try (FileInputStream pem = new FileInputStream(file)) {
      store.setCertificateEntry("gate", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context;
  }
}
