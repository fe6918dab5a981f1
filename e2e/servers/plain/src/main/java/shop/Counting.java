package shop;

import bitronix.tm.TransactionManagerServices;
import com.zaxxer.hikari.HikariDataSource;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.FutureTask;
import javax.transaction.Transaction;
import javax.transaction.TransactionManager;

/** Begins and ends transactions in every way, on each database in its arguments, and asks the supervisor what it counts. */
public final class Counting {
  private Counting() {}

  private interface Ending {
    void end(Connection connection) throws SQLException;
  }

  public static void main(String[] urls) throws Exception {
    for (String url : urls) {
      drivers(url);
      pools(url);
      jta(url);
    }
    TransactionManagerServices.getTransactionManager().shutdown();
  }

  private static void drivers(String url) throws Exception {
    Ending[] endings = {Connection::commit, Connection::rollback, Connection::close, c -> c.setAutoCommit(true), c -> run(c, "COMMIT")};
    for (Ending ending : endings) {
      try (Connection connection = DriverManager.getConnection(url)) {
        connection.setAutoCommit(false);
        connection.isValid(10);
        expect(0, "before the first statement");
        run(connection, "SELECT 1");
        connection.prepareStatement("SELECT 2").executeQuery();
        connection.rollback(connection.setSavepoint());
        expect(1, "after two statements and a savepoint");
        FutureTask<Void> elsewhere = new FutureTask<>(() -> {
          ending.end(connection);
          return null;
        });
        new Thread(elsewhere).start();
        elsewhere.get();
        expect(0, "once another thread has ended it");
      }
    }
    try (Connection connection = DriverManager.getConnection(url)) {
      run(connection, "SELECT 1");
      expect(0, "after a statement in auto-commit");
      connection.prepareStatement("begin").execute();
      run(connection, "SELECT 1");
      expect(1, "after BEGIN");
      run(connection, " rollback; ");
      expect(0, "after ROLLBACK");
    }
  }

  private static void pools(String url) throws Exception {
    org.apache.tomcat.jdbc.pool.DataSource tomcat = new org.apache.tomcat.jdbc.pool.DataSource();
    tomcat.setUrl(url);
    tomcat.setDriverClassName(DriverManager.getDriver(url).getClass().getName());
    tomcat.setInitialSize(1);
    tomcat.setDefaultAutoCommit(false);
    tomcat.setTestOnBorrow(true);
    tomcat.setValidationInterval(0);
    tomcat.setValidationQuery("SELECT 1");
    try (HikariDataSource hikari = new HikariDataSource()) {
      hikari.setJdbcUrl(url);
      hikari.setMaximumPoolSize(1);
      hikari.setAutoCommit(false);
      hikari.setConnectionTestQuery("SELECT 1");
      for (javax.sql.DataSource pool : new javax.sql.DataSource[] {hikari, tomcat}) {
        try (Connection connection = pool.getConnection()) {
          expect(0, "after the pool's validation");
          run(connection, "SELECT 1");
          expect(1, "through a pool");
        }
        expect(0, "once the pool has it back");
      }
    } finally {
      tomcat.close();
    }
  }

  private static void jta(String url) throws Exception {
    TransactionManager manager = TransactionManagerServices.getTransactionManager();
    manager.begin();
    try (Connection connection = DriverManager.getConnection(url)) {
      connection.setAutoCommit(false);
      run(connection, "SELECT 1");
      expect(1, "with JDBC inside JTA");
    }
    Transaction outer = manager.suspend();
    manager.begin();
    expect(2, "with one suspended");
    manager.rollback();
    manager.resume(outer);
    expect(1, "after the resume");
    manager.commit();
    expect(0, "after the commit");
    manager.begin();
    manager.getTransaction().rollback();
    expect(0, "when it is ended behind the manager's back");
  }

  static void run(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  private static void expect(int transactions, String when) throws Exception {
    String status;
    do {
      try (SocketChannel api = SocketChannel.open(UnixDomainSocketAddress.of(System.getenv("FWDSUPERVISOR_SOCKET")))) {
        api.write(StandardCharsets.UTF_8.encode("GET /v1/status HTTP/1.0\r\n\r\n"));
        status = new String(Channels.newInputStream(api).readAllBytes(), StandardCharsets.UTF_8).replaceAll("\\s", "");
      }
    } while (status.contains("\"unknown\":\"waiting"));
    if (!status.contains("\"transactions\":" + transactions + ",") || status.contains("\"unknown\"")) {
      throw new AssertionError("want " + transactions + " transactions " + when + ": " + status);
    }
    Stage.note("checked");
  }
}
