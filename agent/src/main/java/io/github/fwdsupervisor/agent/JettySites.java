package io.github.fwdsupervisor.agent;

import java.net.InetSocketAddress;
import java.util.List;
import java.util.function.Consumer;

/** Jetty 12. Older ones are served as any other servlet container. */
final class JettySites {
  private final Requests requests;

  private record Jetty(Object request, Object response, Object callback) implements Requests.Exchange {
    @Override
    public String path() {
      return (String) Reflect.call(Reflect.call(request, "getHttpURI"), "getPath");
    }

    @Override
    public InetSocketAddress client() {
      return address("getRemoteSocketAddress");
    }

    @Override
    public InetSocketAddress server() {
      return address("getLocalSocketAddress");
    }

    /** That of the socket, which no forwarding header has changed. */
    private InetSocketAddress address(String getter) {
      Object connection = Reflect.call(Reflect.call(request, "getConnectionMetaData"), "getConnection");
      return Reflect.call(Reflect.call(connection, "getEndPoint"), getter) instanceof InetSocketAddress tcp ? tcp : null;
    }

    @Override
    public String contentType() {
      return (String) Reflect.call(Reflect.call(response, "getHeaders"), "get", "Content-Type");
    }

    @Override
    public void refuse() {
      Reflect.call(response, "setStatus", Requests.UNAVAILABLE);
      Requests.REFUSAL_HEADERS.forEach((name, value) -> Reflect.call(Reflect.call(response, "getHeaders"), "put", name, value));
      Reflect.call(callback, "succeeded");
    }
  }

  JettySites(Requests requests) {
    this.requests = requests;
  }

  List<Rule> rules() {
    return List.of(Rule.inClass("org.eclipse.jetty.server.Server", "handle/3", this::handle));
  }

  private Object handle(Object server, Object[] arguments) throws Exception {
    Object request = arguments[0];
    Requests.Admitted admitted = requests.admit(new Jetty(request, arguments[1], arguments[2]));
    if (admitted == null) {
      return Site.SKIP_AS_HANDLED;
    }
    Consumer<Throwable> onCompletion = failure -> requests.complete(admitted);
    try {
      Reflect.call(Reflect.type(server, "org.eclipse.jetty.server.Request"), "addCompletionListener", request, onCompletion);
      admitted.lastUntil(admitted);
    } catch (IllegalStateException e) {
      Faults.note("follow a reply of Jetty", e);
    }
    return Site.atExit((result, thrown) -> admitted.leave());
  }
}
