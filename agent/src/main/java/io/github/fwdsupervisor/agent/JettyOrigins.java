package io.github.fwdsupervisor.agent;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Map;

/** Does the job of {@link OriginSites} as the first of Jetty's customizers, so that those of the app build on it. */
final class JettyOrigins implements InvocationHandler {
  private static final String SERVER = "org.eclipse.jetty.server.";

  private final Origins origins;
  private final Wrappers requests = new Wrappers("getHeaders", "getHttpURI", "isSecure", "getConnectionMetaData");
  private final Wrappers connections = new Wrappers("getRemoteSocketAddress", "isSecure");

  JettyOrigins(Origins origins) {
    this.origins = origins;
  }

  Rule rule() {
    return Rule.inClass(SERVER + "HttpConfiguration", "getCustomizers/0",
        (configuration, arguments) -> Site.atExit((customizers, thrown) -> join(configuration, (List<?>) customizers)));
  }

  private void join(Object configuration, List<?> customizers) throws ClassNotFoundException {
    if (isFirstIn(customizers)) {
      return;
    }
    synchronized (this) {
      if (!isFirstIn(customizers)) {
        Class<?> type = Reflect.type(configuration, SERVER + "HttpConfiguration$Customizer");
        Reflect.call(customizers, "add", 0, Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, this));
      }
    }
  }

  private boolean isFirstIn(List<?> customizers) {
    return !customizers.isEmpty() && customizers.get(0) instanceof Proxy first && Proxy.getInvocationHandler(first) == this;
  }

  @Override
  public Object invoke(Object customizer, Method method, Object[] arguments) throws ReflectiveOperationException {
    if (method.getDeclaringClass() == Object.class) {
      return method.getName().equals("equals") ? customizer == arguments[0] : method.invoke(this, arguments);
    }
    try {
      if (arguments.length == 2) {
        return wrap(arguments[0]);
      }
      change(arguments[2]);
    } catch (Exception | LinkageError e) {
      Faults.note("tell Jetty who is calling", e);
    }
    return arguments[0];
  }

  /** Jetty 12's requests cannot be changed. */
  private Object wrap(Object request) throws Exception {
    Object headers = Reflect.call(request, "getHeaders");
    String header = (String) Reflect.call(headers, "get", Origins.HEADER);
    if (header == null) {
      return request;
    }
    Class<?> wrapper = Reflect.type(request, SERVER + "Request$Wrapper");
    Origins.Origin origin = origins.verify(header);
    if (origin == null) {
      return requests.wrap(wrapper, request, Map.of("getHeaders", withoutHeader(headers)));
    }
    Object connection = connections.wrap(Reflect.type(request, SERVER + "ConnectionMetaData$Wrapper"),
        Reflect.call(request, "getConnectionMetaData"), Map.of("getRemoteSocketAddress", origin.client(), "isSecure", origin.isSecure()));
    return requests.wrap(wrapper, request, Map.of("getHeaders", withoutHeader(headers), "getHttpURI", uriOf(request, origin),
        "isSecure", origin.isSecure(), "getConnectionMetaData", connection));
  }

  /** Those of Jetty 9 to 11 can. */
  private void change(Object request) throws Exception {
    Object headers = Reflect.call(request, "getHttpFields");
    String header = (String) Reflect.call(headers, "get", Origins.HEADER);
    if (header == null) {
      return;
    }
    boolean isJetty9 = Reflect.has(request, "setScheme");
    if (isJetty9) {
      Reflect.call(headers, "remove", Origins.HEADER);
    } else {
      Reflect.call(request, "setHttpFields", withoutHeader(headers));
    }
    Origins.Origin origin = origins.verify(header);
    if (origin != null) {
      Reflect.call(request, "setRemoteAddr", origin.client());
      Reflect.call(request, "setSecure", origin.isSecure());
      Reflect.call(request, isJetty9 ? "setScheme" : "setHttpURI", isJetty9 ? origin.scheme() : uriOf(request, origin));
    }
  }

  private static Object withoutHeader(Object headers) throws ClassNotFoundException {
    Object copy = Reflect.call(Reflect.type(headers, "org.eclipse.jetty.http.HttpFields"), "build", headers);
    return Reflect.call(Reflect.call(copy, "remove", Origins.HEADER), "asImmutable");
  }

  private static Object uriOf(Object request, Origins.Origin origin) throws ClassNotFoundException {
    Object copy = Reflect.call(Reflect.type(request, "org.eclipse.jetty.http.HttpURI"), "build", Reflect.call(request, "getHttpURI"));
    return Reflect.call(Reflect.call(copy, "scheme", origin.scheme()), "asImmutable");
  }
}
