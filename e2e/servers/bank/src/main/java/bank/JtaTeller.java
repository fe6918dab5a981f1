package bank;

import bitronix.tm.TransactionManagerServices;
import bitronix.tm.resource.jdbc.PoolingDataSource;
import io.github.fwdsupervisor.Supervisor;
import java.sql.Connection;
import javax.transaction.UserTransaction;
import org.postgresql.xa.PGXADataSource;

/** With the agent, and a database that is not tracked. */
public final class JtaTeller {
  private JtaTeller() {}

  public static void main(String[] args) {
    TransactionManagerServices.getConfiguration().setJournal("null").setDisableJmx(true);
    PoolingDataSource pool = new PoolingDataSource();
    pool.setUniqueName("bank");
    pool.setClassName(PGXADataSource.class.getName());
    pool.setMaxPoolSize(3);
    pool.getDriverProperties().setProperty("url", args[0]);
    pool.init();
    UserTransaction transaction = TransactionManagerServices.getTransactionManager();
    Supervisor supervisor = Supervisor.connect();
    Teller.work(() -> {
      transaction.begin();
      try (Connection database = pool.getConnection()) {
        Teller.transfer(supervisor, database, "jta");
      }
      transaction.commit();
    });
  }
}
