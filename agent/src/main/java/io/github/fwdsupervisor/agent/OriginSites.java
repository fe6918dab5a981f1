package io.github.fwdsupervisor.agent;

import java.util.List;

/** Gives each request from a gate its real origin, before any valve, handler or filter sees it, and takes the header away. */
final class OriginSites {
  private final Origins origins;

  OriginSites(Origins origins) {
    this.origins = origins;
  }

  List<Rule> rules() {
    return List.of(
        Rule.inClass("org.apache.catalina.connector.CoyoteAdapter", "postParseRequest/4", this::tomcat),
        // Undertow calls this before each handler that it starts, whatever the protocol.
        Rule.inClass("io.undertow.server.HttpServerExchange", "setInCall/1", this::undertow),
        new JettyOrigins(origins).rule());
  }

  private Object tomcat(Object adapter, Object[] arguments) throws Exception {
    Object headers = Reflect.call(arguments[0], "getMimeHeaders");
    Origins.Origin origin = take(headers, "getHeader", "removeHeader");
    if (origin == null) {
      return null;
    }
    Object request = arguments[1];
    Reflect.call(request, "setRemoteAddr", origin.client().getHostString());
    Reflect.call(request, "setRemoteHost", origin.client().getHostString());
    Reflect.fieldOf(request, "remotePort").setInt(request, origin.client().getPort()); // it has no setter
    // Left empty, it is the connector's, which may be set to https for a balancer that ends TLS.
    Object scheme = Reflect.call(arguments[0], "scheme");
    if (origin.isSecure() || !(Boolean) Reflect.call(scheme, "isNull")) {
      Reflect.call(scheme, "setString", origin.scheme());
    }
    return null;
  }

  private Object undertow(Object exchange, Object[] arguments) throws Exception {
    Origins.Origin origin = (Boolean) arguments[0] ? take(Reflect.call(exchange, "getRequestHeaders"), "getFirst", "remove") : null;
    if (origin != null) {
      Reflect.call(exchange, "setSourceAddress", origin.client());
      Reflect.call(exchange, "setRequestScheme", origin.scheme());
    }
    return null;
  }

  private Origins.Origin take(Object headers, String get, String remove) throws Exception {
    String header = (String) Reflect.call(headers, get, Origins.HEADER);
    if (header == null) {
      return null;
    }
    Reflect.call(headers, remove, Origins.HEADER);
    return origins.verify(header);
  }
}
