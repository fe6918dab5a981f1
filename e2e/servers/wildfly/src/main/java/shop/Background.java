package shop;

import jakarta.annotation.PostConstruct;
import jakarta.annotation.PreDestroy;
import jakarta.annotation.Resource;
import jakarta.ejb.ConcurrencyManagement;
import jakarta.ejb.ConcurrencyManagementType;
import jakarta.ejb.EJB;
import jakarta.ejb.Singleton;
import jakarta.ejb.Startup;
import jakarta.ejb.Timeout;
import jakarta.ejb.TimerConfig;
import jakarta.ejb.TimerService;
import jakarta.ejb.TransactionAttribute;
import jakarta.ejb.TransactionAttributeType;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSDestinationDefinition;
import jakarta.jms.Queue;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.UUID;
import javax.sql.DataSource;

/** A timer that runs a job and sends a message, a thread, and transactions at the start and at the end. */
@Singleton
@Startup
@ConcurrencyManagement(ConcurrencyManagementType.BEAN)
@JMSDestinationDefinition(name = "java:/queue/orders", interfaceName = "jakarta.jms.Queue", destinationName = "orders")
public class Background {
  @EJB
  private StepsBean steps;
  @Resource
  private TimerService timers;
  @Resource(lookup = "java:/shop")
  private DataSource source;
  @Resource(lookup = "java:/ConnectionFactory")
  private ConnectionFactory broker;
  @Resource(lookup = "java:/queue/orders")
  private Queue queue;

  @PostConstruct
  void start() {
    if (Workload.LOADED) {
      insert("start");
      timers.createIntervalTimer(0, 500, new TimerConfig(null, false));
      Workload.startLoop(steps::insert);
    }
  }

  @Timeout
  @TransactionAttribute(TransactionAttributeType.NOT_SUPPORTED)
  void bill() throws Exception {
    try (JMSContext context = broker.createContext()) {
      context.createProducer().send(queue, UUID.randomUUID().toString());
    }
    Workload.job("timer", steps::insert);
  }

  @PreDestroy
  void stop() {
    if (Workload.LOADED) {
      insert("shutdown");
    }
  }

  private void insert(String work) {
    try (Connection connection = source.getConnection()) {
      Workload.insert(connection, work, 0);
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }
}
