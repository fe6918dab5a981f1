package io.github.fwdsupervisor.agent;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.util.List;

/** Any other servlet container, from its first filter to the end of its servlet or of the asynchronous request. */
final class ServletSites {
  private final Requests requests;

  private record Servlet(Object request, Object response) implements Requests.Exchange {
    @Override
    public String path() {
      return (String) Reflect.call(request, "getRequestURI");
    }

    @Override
    public InetSocketAddress client() {
      if (Reflect.has(request, "getHttpChannel")) { // Jetty, whose request may have a gate's client for its address
        return (InetSocketAddress) Reflect.call(Reflect.call(request, "getHttpChannel"), "getRemoteAddress");
      }
      return address("getRemoteAddr", "getRemotePort");
    }

    @Override
    public InetSocketAddress server() {
      return address("getLocalAddr", "getLocalPort");
    }

    /** A forwarding header may have put any text there, and a name must not be looked up. */
    private InetSocketAddress address(String hostGetter, String portGetter) {
      String host = String.valueOf(Reflect.call(request, hostGetter));
      int port = (Integer) Reflect.call(request, portGetter);
      return port > 0 && host.matches("\\d+(\\.\\d+){3}|\\[?\\p{XDigit}*:[\\p{XDigit}:]+]?") ? new InetSocketAddress(host, port) : null;
    }

    @Override
    public String contentType() {
      return (String) Reflect.call(response, "getContentType");
    }

    @Override
    public void refuse() {
      Reflect.call(response, "setStatus", Requests.UNAVAILABLE);
      Requests.REFUSAL_HEADERS.forEach((name, value) -> Reflect.call(response, "setHeader", name, value));
    }
  }

  ServletSites(Requests requests) {
    this.requests = requests;
  }

  List<Rule> rules() {
    return List.of(
        new Rule(Rule.enterprise(".servlet.FilterChain"), List.of("doFilter"), List.of("doFilter/2"), this::serve),
        new Rule(Rule.enterprise(".servlet.http.HttpServlet"), List.of(), List.of("service/2"), this::serve));
  }

  private Object serve(Object self, Object[] arguments) throws Exception {
    Object request = arguments[0];
    if (Caller.current().inRequest || !Reflect.has(request, "getRequestURI")
        || !Reflect.call(request, "getDispatcherType").toString().equals("REQUEST")) {
      return null;
    }
    Requests.Admitted admitted = requests.admit(new Servlet(request, arguments[1]));
    if (admitted == null) {
      return Site.SKIP;
    }
    return Site.atExit((result, thrown) -> {
      try {
        if ((Boolean) Reflect.call(request, "isAsyncStarted")) {
          followAsync(request, admitted);
        }
      } finally {
        admitted.leave();
      }
    });
  }

  private void followAsync(Object request, Requests.Admitted admitted) throws ReflectiveOperationException {
    String servletPackage = request.getClass().getMethod("getAsyncContext").getReturnType().getPackageName();
    Class<?> listener = Reflect.type(request, servletPackage + ".AsyncListener");
    InvocationHandler handler = (proxy, method, arguments) -> {
      switch (method.getName()) {
        case "onComplete" -> requests.complete(admitted);
        // A second round forgets the listeners of the first.
        case "onStartAsync" -> Reflect.call(Reflect.call(arguments[0], "getAsyncContext"), "addListener", proxy);
        default -> {
          return method.getDeclaringClass() == Object.class ? method.invoke(admitted, arguments) : null;
        }
      }
      return null;
    };
    Reflect.call(Reflect.call(request, "getAsyncContext"), "addListener",
        Proxy.newProxyInstance(listener.getClassLoader(), new Class<?>[] {listener}, handler));
    admitted.lastUntil(admitted);
  }
}
