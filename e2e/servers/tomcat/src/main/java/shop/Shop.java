package shop;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import javax.naming.InitialContext;
import javax.sql.DataSource;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobExecutionContext;
import org.quartz.JobExecutionException;
import org.quartz.Scheduler;
import org.quartz.SimpleScheduleBuilder;
import org.quartz.TriggerBuilder;
import org.quartz.impl.StdSchedulerFactory;

/** A web app with Tomcat's own pool, a Quartz scheduler and a thread. */
@WebServlet(urlPatterns = {"/request", "/async", "/ping"}, loadOnStartup = 1, asyncSupported = true)
public class Shop extends HttpServlet {
  private static final long serialVersionUID = 1L;
  private static Workload.Steps steps;
  private static Scheduler scheduler;

  /** Runs again and again. */
  @org.quartz.DisallowConcurrentExecution
  public static class Billing implements Job {
    @Override
    public void execute(JobExecutionContext context) throws JobExecutionException {
      try {
        Workload.job("quartz", steps);
      } catch (Exception e) {
        throw new JobExecutionException(e);
      }
    }
  }

  @Override
  public void init() throws ServletException {
    try {
      steps = Workload.of((DataSource) new InitialContext().lookup("java:comp/env/jdbc/shop"));
      steps.insert("start", 0);
      scheduler = StdSchedulerFactory.getDefaultScheduler();
      if (Workload.LOADED) {
        SimpleScheduleBuilder often = SimpleScheduleBuilder.simpleSchedule().withIntervalInMilliseconds(200).repeatForever();
        scheduler.scheduleJob(JobBuilder.newJob(Billing.class).withIdentity("billing").build(),
            TriggerBuilder.newTrigger().withSchedule(often).build());
      }
      scheduler.start();
      Workload.startLoop(steps);
    } catch (Exception e) {
      throw new ServletException(e);
    }
  }

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response) {
    String kind = request.getServletPath().substring(1);
    String id = request.getParameter("id");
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

  private static void serve(String kind, String id, HttpServletResponse response) {
    try {
      if (!kind.equals("ping")) {
        Workload.job(kind, id, steps);
      }
      response.getWriter().print("done");
    } catch (Exception e) {
      response.setStatus(HttpServletResponse.SC_INTERNAL_SERVER_ERROR);
    }
  }

  @Override
  public void destroy() {
    try {
      scheduler.shutdown(true);
      steps.insert("shutdown", 0);
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }
}
