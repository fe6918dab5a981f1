package shop;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import javax.servlet.AsyncContext;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/** A servlet of the javax namespace. The arguments are tomcat or jetty, and a port. */
public final class Servlets extends HttpServlet {
  private static final long serialVersionUID = 1L;

  public static void main(String[] args) throws Exception {
    int port = Integer.parseInt(args[1]);
    if (args[0].equals("jetty")) {
      Server jetty = new Server(new InetSocketAddress("127.0.0.1", port));
      ServletHolder holder = new ServletHolder(new Servlets());
      holder.setAsyncSupported(true);
      new ServletContextHandler(jetty, "/").addServlet(holder, "/*");
      jetty.start();
      return;
    }
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(Files.createDirectories(java.nio.file.Path.of("tomcat")).toString());
    tomcat.setPort(port);
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "shop", new Servlets()).setAsyncSupported(true);
    context.addServletMappingDecoded("/*", "shop");
    tomcat.start();
    tomcat.getServer().await();
  }

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
    switch (request.getPathInfo()) {
      case "/request" -> {
        Stage.hold("request");
        URI.create("http://127.0.0.1:" + request.getLocalPort() + "/ping").toURL().openStream().transferTo(response.getOutputStream());
      }
      case "/async" -> {
        AsyncContext async = request.startAsync();
        async.setTimeout(0);
        new Thread(() -> {
          Stage.hold("async");
          try {
            response.getWriter().print("done");
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
          async.complete();
        }).start();
      }
      case "/events" -> {
        request.startAsync().setTimeout(0);
        response.setContentType("text/event-stream");
        response.flushBuffer();
        Stage.note("events began");
      }
      case "/client" -> response.getWriter().printf("%s %s %d %s %b %s %s", request.getRemoteAddr(), request.getRemoteHost(),
          request.getRemotePort(), request.getScheme(), request.isSecure(), request.getRequestURL(),
          request.getHeader("Fwdsupervisor-Client"));
      default -> response.getWriter().print("done");
    }
  }
}
