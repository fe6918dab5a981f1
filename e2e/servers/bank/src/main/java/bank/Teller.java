package bank;

import io.github.fwdsupervisor.LockRequest;
import io.github.fwdsupervisor.RecordLock;
import io.github.fwdsupervisor.Supervisor;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.Lock;

/** Moves money and counts the moves, by reading and then writing. Only the supervisor's locks keep that exact. */
@SuppressWarnings("try")
final class Teller {
  private static final int THREADS = 3;
  private static final int ACCOUNTS = 8;

  interface Job {
    void run() throws Exception;
  }

  private Teller() {}

  static void work(Job transfer) {
    for (int i = 0; i < THREADS; i++) {
      new Thread(() -> {
        while (true) {
          try {
            transfer.run();
            Thread.sleep(100);
          } catch (Exception e) {
            e.printStackTrace();
            return;
          }
        }
      }).start();
    }
  }

  /** Is called in a transaction, which commits afterwards. */
  static void transfer(Supervisor supervisor, Connection database, String name) throws SQLException, InterruptedException {
    int from = ThreadLocalRandom.current().nextInt(ACCOUNTS);
    int to = (from + ThreadLocalRandom.current().nextInt(1, ACCOUNTS)) % ACCOUNTS;
    try (Statement sql = database.createStatement()) {
      try (RecordLock lock = supervisor.session().lock(LockRequest.exclusive("account/" + from, "account/" + to))) {
        add(sql, "account/" + Math.min(from, to), from < to ? -7 : 7);
        add(sql, "account/" + Math.max(from, to), from < to ? 7 : -7);
      }
      Lock counter = supervisor.getLock("counter");
      counter.lock();
      try {
        add(sql, "counter", 1);
      } finally {
        counter.unlock();
      }
      sql.execute("INSERT INTO transfers VALUES ('" + name + "')");
    }
  }

  private static void add(Statement sql, String name, int amount) throws SQLException {
    ResultSet row = sql.executeQuery("SELECT n FROM numbers WHERE name = '" + name + "'");
    row.next();
    sql.execute("UPDATE numbers SET n = " + (row.getInt(1) + amount) + " WHERE name = '" + name + "'");
  }
}
