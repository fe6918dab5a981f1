package bank;

import io.github.fwdsupervisor.RecordLock;
import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.SupervisorException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.locks.Lock;

/** Ends a transaction of plain JDBC in every way, under the agent, with its lock held and with its lock lost. */
@SuppressWarnings("try")
public final class Endings {
  private interface Step {
    void run(Connection database) throws SQLException;
  }

  private record Ending(String name, Step begin, Step end, boolean commits) {}

  private static final Step MANUAL = database -> database.setAutoCommit(false);
  private static final List<Ending> ENDINGS = List.of(
      new Ending("commit", MANUAL, Connection::commit, true),
      new Ending("auto-commit", MANUAL, database -> database.setAutoCommit(true), true),
      new Ending("COMMIT", database -> run(database, "BEGIN"), database -> database.prepareStatement("COMMIT").execute(), true),
      new Ending("rollback", MANUAL, Connection::rollback, false),
      new Ending("close", MANUAL, Connection::close, false));

  private final Supervisor supervisor = Supervisor.connect();
  private final Supervisor observer = Supervisor.builder().joinTransactions(false).connect();
  private final String url;
  private final String binary;

  private Endings(String url, String binary) {
    this.url = url;
    this.binary = binary;
  }

  public static void main(String[] args) throws Exception {
    Endings endings = new Endings(args[0], args[1]);
    for (Ending ending : ENDINGS) {
      endings.held(ending);
      if (ending.commits) {
        endings.lost(ending);
      }
    }
  }

  private void held(Ending ending) throws Exception {
    try (Connection database = DriverManager.getConnection(url)) {
      ending.begin.run(database);
      try (RecordLock lock = supervisor.session().lock("a")) {
        run(database, "INSERT INTO transfers VALUES ('" + ending.name + "')");
      }
      System.out.print(ending.name + ": " + state());
      ending.end.run(database);
      System.out.println(", then " + state());
    }
  }

  /** The lock comes before the first statement, and is still open at the commit. */
  private void lost(Ending ending) throws Exception {
    try (Connection database = DriverManager.getConnection(url)) {
      ending.begin.run(database);
      try (RecordLock lock = supervisor.session().lock("a")) {
        run(database, "INSERT INTO transfers VALUES ('lost')");
        new ProcessBuilder(binary, "locks", "release", "a").start().waitFor();
        ending.end.run(database);
      } catch (SQLTransactionRollbackException e) {
        System.out.println(ending.name + ": " + ((SupervisorException) e.getCause()).code());
        ending.end.run(database); // There is nothing left to commit.
      }
    }
  }

  private String state() {
    Lock lock = observer.getLock("a");
    if (!lock.tryLock()) {
      return "held";
    }
    lock.unlock();
    return "free";
  }

  private static void run(Connection database, String sql) throws SQLException {
    try (Statement statement = database.createStatement()) {
      statement.execute(sql);
    }
  }
}
