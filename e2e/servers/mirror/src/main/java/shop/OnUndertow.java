package shop;

import io.undertow.Undertow;
import io.undertow.UndertowOptions;
import io.undertow.servlet.Servlets;
import io.undertow.servlet.api.DeploymentManager;

/** Serves the mirror on a port, with WildFly's web server. */
public final class OnUndertow {
  private OnUndertow() {}

  public static void main(String[] args) throws Exception {
    DeploymentManager manager = Servlets.defaultContainer().addDeployment(Servlets.deployment()
        .setClassLoader(Mirror.class.getClassLoader()).setContextPath("/").setDeploymentName("mirror")
        .addServlet(Servlets.servlet(Mirror.class).addMapping("/*")));
    manager.deploy();
    Undertow.builder().addHttpListener(Integer.parseInt(args[0]), "127.0.0.1").setServerOption(UndertowOptions.ENABLE_HTTP2, true)
        .setHandler(manager.start()).build().start();
  }
}
