package shop;

import jakarta.annotation.Resource;
import jakarta.ejb.EJB;
import jakarta.servlet.AsyncContext;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.transaction.TransactionManager;
import java.io.IOException;
import java.sql.Connection;
import javax.sql.DataSource;

/** Serves orders, and commits in two phases. */
@WebServlet(urlPatterns = {"/request", "/async", "/ping", "/xa", "/client"}, asyncSupported = true)
public class Shop extends HttpServlet {
  private static final long serialVersionUID = 1L;

  @EJB
  private transient StepsBean steps;
  @Resource(lookup = "java:/shop")
  private transient DataSource source;
  @Resource(lookup = "java:/TransactionManager")
  private transient TransactionManager manager;

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
    String kind = request.getServletPath().substring(1);
    String id = request.getParameter("id");
    if (kind.equals("client")) {
      response.getWriter().printf("%s %s %d %s %b %s %s", request.getRemoteAddr(), request.getRemoteHost(),
          request.getRemotePort(), request.getScheme(), request.isSecure(), request.getRequestURL(),
          request.getHeader("Fwdsupervisor-Client"));
      return;
    }
    if (!kind.equals("async")) {
      serve(kind, id, response);
      return;
    }
    AsyncContext async = request.startAsync();
    async.setTimeout(0);
    new Thread(() -> {
      serve(kind, id, response);
      async.complete();
    }).start();
  }

  private void serve(String kind, String id, HttpServletResponse response) {
    try {
      if (kind.equals("xa")) {
        commitInTwoPhases(id);
      } else if (!kind.equals("ping")) {
        Workload.job(kind, id, steps::insert);
      }
      response.getWriter().print("done");
    } catch (Exception e) {
      log("cannot serve " + kind, e);
      response.setStatus(HttpServletResponse.SC_INTERNAL_SERVER_ERROR);
    }
  }

  /** Resources take their turns in the order of enlisting, so the database is prepared first. */
  private void commitInTwoPhases(String phase) throws Exception {
    manager.begin();
    try (Connection connection = source.getConnection()) {
      Workload.insert(connection, "xa " + phase, 0);
    }
    manager.getTransaction().enlistResource(new HeldResource(phase));
    manager.commit();
  }
}
