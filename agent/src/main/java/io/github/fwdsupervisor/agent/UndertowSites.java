package io.github.fwdsupervisor.agent;

import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;

/** Undertow, and so all of WildFly's HTTP, whether a servlet serves it or not. An exchange passes from thread to thread. */
final class UndertowSites {
  private final Requests requests;

  private record Undertow(Object exchange) implements Requests.Exchange {
    @Override
    public String path() {
      return (String) Reflect.call(exchange, "getRequestPath");
    }

    @Override
    public InetSocketAddress client() {
      return Reflect.call(Reflect.call(exchange, "getConnection"), "getPeerAddress") instanceof InetSocketAddress tcp ? tcp : null;
    }

    @Override
    public InetSocketAddress server() {
      return Reflect.call(Reflect.call(exchange, "getConnection"), "getLocalAddress") instanceof InetSocketAddress tcp ? tcp : null;
    }

    @Override
    public String contentType() {
      return (String) Reflect.call(Reflect.call(exchange, "getResponseHeaders"), "getFirst", "Content-Type");
    }

    @Override
    public void refuse() throws ClassNotFoundException {
      Class<?> names = Reflect.type(exchange, "io.undertow.util.HttpString");
      Reflect.call(exchange, "setStatusCode", Requests.UNAVAILABLE);
      Object headers = Reflect.call(exchange, "getResponseHeaders");
      for (Map.Entry<String, String> header : Requests.REFUSAL_HEADERS.entrySet()) {
        Reflect.call(headers, "put", Reflect.call(names, "tryFromString", header.getKey()), header.getValue());
      }
      Reflect.call(exchange, "endExchange");
    }
  }

  UndertowSites(Requests requests) {
    this.requests = requests;
  }

  List<Rule> rules() {
    return List.of(
        Rule.inClass("io.undertow.server.Connectors", "executeRootHandler/2", (none, arguments) -> handle(arguments[1])),
        Rule.inClass("io.undertow.server.HttpServerExchange", "invokeExchangeCompleteListeners/0",
            (exchange, arguments) -> Site.atExit((result, thrown) -> requests.complete(exchange))));
  }

  private Object handle(Object exchange) throws Exception {
    if (Caller.current().inRequest) {
      return null;
    }
    Requests.Admitted again = requests.reenter(exchange);
    if (again != null) {
      return Site.atExit((result, thrown) -> again.leave());
    }
    if ((Boolean) Reflect.call(exchange, "isResponseStarted")) {
      return null; // an event stream, or one whose client has gone
    }
    Requests.Admitted admitted = requests.admit(new Undertow(exchange));
    if (admitted == null) {
      return Site.SKIP;
    }
    admitted.lastUntil(exchange);
    if ((Boolean) Reflect.call(exchange, "isComplete")) {
      requests.complete(exchange);
    }
    return Site.atExit((result, thrown) -> admitted.leave());
  }
}
