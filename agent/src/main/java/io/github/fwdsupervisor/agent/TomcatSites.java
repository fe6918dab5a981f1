package io.github.fwdsupervisor.agent;

import java.net.InetSocketAddress;
import java.util.List;

/** Tomcat, also inside Spring Boot. Its adapter sees a request before any valve, and flushes the reply before it returns. */
final class TomcatSites {
  private static final String ADAPTER = "org.apache.catalina.connector.CoyoteAdapter";
  /** Under this the connector's request keeps the container's. */
  private static final int ADAPTER_NOTE = 1;

  private final Requests requests;

  private record Coyote(Object request, Object response) implements Requests.Exchange {
    Object outer() {
      return Reflect.call(request, "getNote", ADAPTER_NOTE);
    }

    @Override
    public String path() {
      return Reflect.call(request, "requestURI").toString();
    }

    @Override
    public InetSocketAddress client() {
      return address("REQ_HOST_ADDR_ATTRIBUTE", "remoteAddr", "REQ_REMOTEPORT_ATTRIBUTE", "getRemotePort");
    }

    @Override
    public InetSocketAddress server() {
      return address("REQ_LOCAL_ADDR_ATTRIBUTE", "localAddr", "REQ_LOCALPORT_ATTRIBUTE", "getLocalPort");
    }

    private InetSocketAddress address(String fetchHost, String host, String fetchPort, String port) {
      fetch(fetchHost);
      fetch(fetchPort);
      String literal = Reflect.call(request, host).toString();
      int number = (Integer) Reflect.call(request, port);
      return literal == null || number <= 0 ? null : new InetSocketAddress(literal, number);
    }

    private void fetch(String action) {
      try {
        Reflect.call(request, "action", Reflect.call(Reflect.type(request, "org.apache.coyote.ActionCode"), "valueOf", action), request);
      } catch (ClassNotFoundException e) {
        throw new IllegalStateException(e);
      }
    }

    @Override
    public String contentType() {
      return (String) Reflect.call(response, "getContentType");
    }

    @Override
    public void refuse() {
      Reflect.call(response, "setStatus", Requests.UNAVAILABLE);
      Reflect.call(response, "setHeader", "Content-Length", "0");
      Reflect.call(response, "setHeader", "Retry-After", Requests.REFUSAL_HEADERS.get("Retry-After")); // it closes after a 503 by itself
    }
  }

  TomcatSites(Requests requests) {
    this.requests = requests;
  }

  List<Rule> rules() {
    return List.of(
        Rule.inClass(ADAPTER, "service/2", this::service),
        Rule.inClass(ADAPTER, "asyncDispatch/3", this::dispatch),
        Rule.inClass("org.apache.catalina.connector.Request", "recycle/0", (self, arguments) -> {
          requests.complete(self);
          return null;
        }));
  }

  private Object service(Object adapter, Object[] arguments) throws Exception {
    Coyote exchange = new Coyote(arguments[0], arguments[1]);
    Requests.Admitted admitted = requests.admit(exchange);
    if (admitted == null) {
      return Site.SKIP;
    }
    return Site.atExit((result, thrown) -> {
      try {
        Object outer = exchange.outer();
        if (outer != null && (Boolean) Reflect.call(outer, "isAsync")) {
          admitted.lastUntil(outer);
        }
      } finally {
        admitted.leave();
      }
    });
  }

  private Site.Exit dispatch(Object adapter, Object[] arguments) {
    Object outer = new Coyote(arguments[0], arguments[1]).outer();
    Requests.Admitted admitted = outer == null ? null : requests.reenter(outer);
    return admitted == null ? null : (result, thrown) -> admitted.leave();
  }
}
