package bank;

import com.zaxxer.hikari.HikariDataSource;
import io.github.fwdsupervisor.Supervisor;
import java.sql.Connection;

/** With the agent, and no option. */
public final class JdbcTeller {
  private JdbcTeller() {}

  public static void main(String[] args) {
    Supervisor supervisor = Supervisor.connect();
    HikariDataSource pool = new HikariDataSource();
    pool.setJdbcUrl(args[0]);
    pool.setMaximumPoolSize(3);
    Teller.work(() -> {
      try (Connection database = pool.getConnection()) {
        database.setAutoCommit(false);
        Teller.transfer(supervisor, database, "jdbc");
        database.commit();
      }
    });
  }
}
