package shop;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import javax.sql.DataSource;

/**
 * The work that every server does. Each transaction takes a number from a sequence, so the database knows how many were
 * aborted; and each job has two steps, so it knows how many were cut short.
 */
public final class Workload {
  /** Without it, an app does only what the test asks for. */
  public static final boolean LOADED = System.getenv("SHOP_LOADED") != null;
  private static final int LONGEST_PAUSE_MILLIS = Integer.parseInt(System.getenv().getOrDefault("SHOP_PAUSE_MILLIS", "100"));

  private Workload() {}

  /** Inserts one step in a transaction of its own. */
  @FunctionalInterface
  public interface Steps {
    void insert(String work, int step) throws Exception;
  }

  public static Steps of(DataSource source) {
    return (work, step) -> {
      try (Connection connection = source.getConnection()) {
        connection.setAutoCommit(false);
        insert(connection, work, step);
        connection.commit();
      }
    };
  }

  public static void insert(Connection connection, String work, int step) throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO steps (work, step) VALUES (?, ?)")) {
      insert.setString(1, work);
      insert.setInt(2, step);
      insert.executeUpdate();
    }
    think();
  }

  public static void think() {
    Stage.sleep(ThreadLocalRandom.current().nextInt(LONGEST_PAUSE_MILLIS));
  }

  public static void job(String kind, Steps steps) throws Exception {
    job(kind, UUID.randomUUID().toString(), steps);
  }

  /** Between its steps it has no transaction, and the test can hold it there. */
  public static void job(String kind, String id, Steps steps) throws Exception {
    steps.insert(kind + " " + id, 1);
    think();
    if (Stage.has(kind + ".held")) {
      Stage.hold(kind);
    }
    steps.insert(kind + " " + id, 2);
  }

  /** Starts a thread that no server knows of, and that nobody stops. */
  public static void startLoop(Steps steps) {
    Thread loop = new Thread(() -> {
      while (LOADED) {
        try {
          think();
          steps.insert("loop", 0);
        } catch (Exception | LinkageError e) {
          System.out.println("the loop failed: " + e);
        }
      }
    }, "loop");
    loop.setDaemon(true);
    loop.start();
  }
}
