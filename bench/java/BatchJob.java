import io.github.fwdsupervisor.LockRequest;
import io.github.fwdsupervisor.RecordLock;
import io.github.fwdsupervisor.Supervisor;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.Lock;

/** Reads and updates each record under its lock. Usage: {@code BatchJob SOCKET JDBC_URL REDIS_ADDRESS WAY...}. Prints their seconds. */
@SuppressWarnings("try")
public final class BatchJob {
  private static final int RECORDS = 20_000;
  private static final int WARM_UP = 2_000;

  private interface Locking {
    AutoCloseable lock(int id) throws Exception;
  }

  private final Connection database;
  private final Supervisor waiting;
  private final Supervisor hasty;
  private final String redis;
  private Locking redisson;

  private BatchJob(Path socket, String url, String redis) throws SQLException {
    database = DriverManager.getConnection(url);
    waiting = Supervisor.builder().socket(socket).joinTransactions(true).connect();
    hasty = Supervisor.builder().socket(socket).joinTransactions(true).releaseWithoutWaiting(true).connect();
    this.redis = redis;
  }

  public static void main(String[] args) throws Exception {
    BatchJob job = new BatchJob(Path.of(args[0]), args[1], args[2]);
    List<String> ways = Arrays.asList(args).subList(3, args.length);
    for (String way : ways.stream().distinct().toList()) {
      job.time(way, WARM_UP);
    }
    for (String way : ways) {
      System.out.println(job.time(way, RECORDS));
    }
    System.exit(0);
  }

  private double time(String way, int records) throws Exception {
    try (Statement sql = database.createStatement()) {
      sql.execute("DROP TABLE IF EXISTS records; CREATE TABLE records (id int PRIMARY KEY, n int)");
      sql.execute("INSERT INTO records SELECT id, 0 FROM generate_series(1, " + records + ") id; ANALYZE records");
      Locking locking = locking(way);
      long began = System.nanoTime();
      try (RecordLock all = way.equals("prefix") ? waiting.session().lock(LockRequest.exclusivePrefix("record/")) : null) {
        update(locking, records);
      }
      double seconds = (System.nanoTime() - began) / 1e9;
      ResultSet updated = sql.executeQuery("SELECT count(*) FROM records WHERE n = 1");
      if (!updated.next() || updated.getInt(1) != records) {
        throw new IllegalStateException(way + " has not updated each record once");
      }
      return seconds;
    }
  }

  private void update(Locking locking, int records) throws Exception {
    try (PreparedStatement read = database.prepareStatement("SELECT n FROM records WHERE id = ?");
        PreparedStatement write = database.prepareStatement("UPDATE records SET n = ? WHERE id = ?")) {
      for (int id = 1; id <= records; id++) {
        try (AutoCloseable lock = locking.lock(id)) {
          read.setInt(1, id);
          ResultSet row = read.executeQuery();
          row.next();
          write.setInt(1, row.getInt(1) + 1);
          write.setInt(2, id);
          write.executeUpdate();
        }
      }
    }
  }

  private Locking locking(String way) throws Exception {
    return switch (way) {
      case "none" -> id -> null;
      case "records", "prefix" -> id -> waiting.session().lock("record/" + id);
      case "hasty" -> id -> hasty.session().lock("record/" + id);
      case "advisory" -> advisory();
      case "redisson" -> redisson = redisson == null ? redisson() : redisson;
      default -> throw new IllegalArgumentException(way);
    };
  }

  private Locking advisory() throws SQLException {
    PreparedStatement lock = database.prepareStatement("SELECT pg_advisory_lock(?)");
    PreparedStatement unlock = database.prepareStatement("SELECT pg_advisory_unlock(?)");
    return id -> {
      lock.setLong(1, id);
      unlock.setLong(1, id);
      lock.execute();
      return unlock::execute;
    };
  }

  /** By reflection, so that the linter can compile this file without fetching Redisson. */
  private Locking redisson() throws ReflectiveOperationException {
    Class<?> type = Class.forName("org.redisson.config.Config");
    Object config = type.getMethod("fromYAML", String.class).invoke(null, "singleServerConfig: {address: 'redis://" + redis + "'}");
    Object client = Class.forName("org.redisson.Redisson").getMethod("create", type).invoke(null, config);
    Method getLock = client.getClass().getMethod("getLock", String.class);
    return id -> {
      Lock lock = (Lock) getLock.invoke(client, "record/" + id);
      lock.lock();
      return lock::unlock;
    };
  }
}
