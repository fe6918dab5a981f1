package shop;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.Endpoint;
import jakarta.websocket.EndpointConfig;
import jakarta.websocket.Session;
import jakarta.websocket.server.ServerContainer;
import jakarta.websocket.server.ServerEndpointConfig;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.Semaphore;
import java.util.zip.CRC32;
import java.util.zip.GZIPOutputStream;

/** Tells what it was sent, and answers in each of HTTP's ways. e2e/testdata/mirror.py does the same for WSGI. */
public final class Mirror extends HttpServlet {
  private static final long serialVersionUID = 1L;
  private static final byte[] TEXT = "0123456789".repeat(10_000).getBytes(StandardCharsets.US_ASCII);
  private static final String OF_ONE_HOP = "x-forwarded-.*|connection|expect|keep-alive|upgrade|http2-settings";
  private static final Semaphore NEXT_EVENT = new Semaphore(0);

  /** Sends each message back. */
  public static final class Echo extends Endpoint {
    @Override
    public void onOpen(Session session, EndpointConfig config) {
      session.setMaxTextMessageBufferSize(1 << 20);
      session.addMessageHandler(String.class, text -> session.getAsyncRemote().sendText(text));
    }
  }

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
    switch (request.getRequestURI()) {
      case "/client" -> response.getWriter().printf("%s %s %d %s %b %s %s", request.getRemoteAddr(), request.getRemoteHost(),
          request.getRemotePort(), request.getScheme(), request.isSecure(), request.getRequestURL(),
          request.getHeader("Fwdsupervisor-Client"));
      case "/status" -> response.setStatus(Integer.parseInt(request.getQueryString()));
      case "/redirect" -> response.sendRedirect("/elsewhere?a=%2F");
      case "/headers" -> {
        response.addHeader("Set-Cookie", "a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT");
        response.addHeader("Set-Cookie", "b=2");
        response.addHeader("x-ODD_name", "caf\u00e9,  \"b\"");
        response.getOutputStream().write("<html>of no stated type".getBytes(StandardCharsets.US_ASCII));
      }
      case "/file" -> sendFile(request, response);
      case "/chunks" -> {
        response.setHeader("Trailer", "x-sum");
        if (!request.getProtocol().equals("HTTP/1.0")) {
          response.setTrailerFields(() -> Map.of("x-sum", "42"));
        }
        for (int i = 0; i < 3; i++) {
          response.getOutputStream().write(TEXT);
          response.flushBuffer();
        }
      }
      case "/gzip" -> {
        boolean accepted = String.valueOf(request.getHeader("Accept-Encoding")).contains("gzip");
        response.setHeader("Content-Encoding", accepted ? "gzip" : "identity");
        try (OutputStream out = accepted ? new GZIPOutputStream(response.getOutputStream()) : response.getOutputStream()) {
          out.write(TEXT);
        }
      }
      case "/private" -> {
        response.setStatus(HttpServletResponse.SC_UNAUTHORIZED);
        response.setHeader("WWW-Authenticate", "Bearer realm=\"shop\"");
        response.getWriter().print("who are you?");
      }
      case "/events" -> {
        response.setContentType("text/event-stream");
        response.getWriter().print("data: first\n\n");
        response.flushBuffer();
        NEXT_EVENT.acquireUninterruptibly();
        response.getWriter().print("data: last\n\n");
      }
      case "/next" -> NEXT_EVENT.release();
      case "/socket" -> upgrade(request, response);
      case "/shop.Mirror/Echo", "/shop.Mirror/Fail" -> {
        String status = request.getRequestURI().endsWith("Echo") ? "0" : "9";
        response.setContentType("application/grpc");
        response.setTrailerFields(() -> Map.of("grpc-status", status, "grpc-message", "as%20asked", "x-sum", "42"));
        byte[] buffer = new byte[8192];
        for (int n = request.getInputStream().read(buffer); n >= 0; n = request.getInputStream().read(buffer)) {
          response.getOutputStream().write(buffer, 0, n);
          response.flushBuffer();
        }
      }
      default -> describe(request, response);
    }
  }

  private static void sendFile(HttpServletRequest request, HttpServletResponse response) throws IOException {
    response.setHeader("ETag", "\"1\"");
    if (request.getHeader("If-None-Match") != null) {
      response.setStatus(HttpServletResponse.SC_NOT_MODIFIED);
    } else if ("bytes=5-14".equals(request.getHeader("Range"))) {
      response.setStatus(HttpServletResponse.SC_PARTIAL_CONTENT);
      response.setHeader("Content-Range", "bytes 5-14/" + TEXT.length);
      response.getOutputStream().write(TEXT, 5, 10);
    } else {
      response.setContentLength(TEXT.length);
      response.getOutputStream().write(TEXT);
    }
  }

  private void upgrade(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
    ServerContainer container = (ServerContainer) getServletContext().getAttribute(ServerContainer.class.getName());
    try {
      container.upgradeHttpToWebSocket(request, response, ServerEndpointConfig.Builder.create(Echo.class, "/socket").build(), Map.of());
    } catch (DeploymentException e) {
      throw new ServletException(e);
    }
  }

  private static void describe(HttpServletRequest request, HttpServletResponse response) throws IOException {
    byte[] body = request.getInputStream().readAllBytes();
    CRC32 sum = new CRC32();
    sum.update(body);
    StringBuilder text =
        new StringBuilder(String.format("%s %s ? %s%n", request.getMethod(), request.getRequestURI(), request.getQueryString()));
    TreeSet<String> names = new TreeSet<>();
    Collections.list(request.getHeaderNames()).forEach(name -> names.add(name.toLowerCase(Locale.ROOT)));
    names.removeIf(name -> name.matches(OF_ONE_HOP));
    names.forEach(name -> text.append(String.format("%s: %s%n", name, Collections.list(request.getHeaders(name)))));
    text.append(String.format("%d bytes, sum %d%n", body.length, sum.getValue()));
    if (request.getHeader("Trailer") != null) {
      text.append(String.format("trailers %s%n", new TreeMap<>(request.getTrailerFields())));
    }
    response.getOutputStream().write(text.toString().getBytes(StandardCharsets.UTF_8));
  }
}
