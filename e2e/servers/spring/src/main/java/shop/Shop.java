package shop;

import jakarta.annotation.PostConstruct;
import jakarta.annotation.PreDestroy;
import jakarta.persistence.EntityManager;
import jakarta.servlet.http.HttpServletRequest;
import java.util.UUID;
import java.util.concurrent.Callable;
import org.quartz.DisallowConcurrentExecution;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobExecutionContext;
import org.quartz.JobExecutionException;
import org.quartz.Scheduler;
import org.quartz.SchedulerException;
import org.quartz.SimpleScheduleBuilder;
import org.quartz.TriggerBuilder;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.web.embedded.jetty.JettyServletWebServerFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** Spring Boot with HikariCP, Hibernate, Quartz, its own scheduler and an embedded Artemis. */
@SpringBootApplication(proxyBeanMethods = false)
@EnableScheduling
@RestController
public class Shop {
  private static Workload.Steps steps;

  private final Scheduler scheduler;
  private final JmsTemplate broker;

  /** Runs again and again. */
  @DisallowConcurrentExecution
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

  Shop(EntityManager entities, TransactionTemplate transactions, Scheduler scheduler, JmsTemplate broker) {
    this.scheduler = scheduler;
    this.broker = broker;
    steps = (work, number) -> transactions.executeWithoutResult(status -> {
      Step step = new Step();
      step.work = work;
      step.step = number;
      entities.persist(step);
      Workload.think();
    });
  }

  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
  }

  @Bean
  @ConditionalOnProperty("shop.jetty")
  static JettyServletWebServerFactory jetty() {
    return new JettyServletWebServerFactory();
  }

  @PostConstruct
  void start() throws Exception {
    steps.insert("start", 0);
    if (Workload.LOADED) {
      scheduleBilling();
      Workload.startLoop(steps);
    }
  }

  private void scheduleBilling() throws SchedulerException {
    SimpleScheduleBuilder often = SimpleScheduleBuilder.simpleSchedule().withIntervalInMilliseconds(200).repeatForever();
    scheduler.scheduleJob(JobBuilder.newJob(Billing.class).withIdentity("billing").build(),
        TriggerBuilder.newTrigger().withSchedule(often).build());
  }

  @PreDestroy
  void stop() throws Exception {
    steps.insert("shutdown", 0);
  }

  @Scheduled(fixedDelay = 100)
  void remind() throws Exception {
    if (Workload.LOADED) {
      broker.convertAndSend("orders", UUID.randomUUID().toString());
      Workload.job("scheduled", steps);
    }
  }

  @JmsListener(destination = "orders")
  void receive(String id) throws Exception {
    Workload.job("message", id, steps);
  }

  @RequestMapping("/ping")
  String ping() {
    return "done";
  }

  @RequestMapping("/client")
  String client(HttpServletRequest request) {
    return String.format("%s %s %d %s %b %s %s", request.getRemoteAddr(), request.getRemoteHost(), request.getRemotePort(),
        request.getScheme(), request.isSecure(), request.getRequestURL(), request.getHeader("Fwdsupervisor-Client"));
  }

  @RequestMapping("/request")
  String request(@RequestParam String id) throws Exception {
    Workload.job("request", id, steps);
    return "done";
  }

  @RequestMapping("/async")
  Callable<String> async(@RequestParam String id) {
    return () -> {
      Workload.job("async", id, steps);
      return "done";
    };
  }
}
