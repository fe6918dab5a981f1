package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import javax.sql.DataSource;

/** Keeps a client connected, and hands the events to those whom they concern. */
final class Link implements Connection.Listener {
  private static final long UPKEEP_MILLIS = 250;
  private static final long SETTLING_MILLIS = 2000;
  private static final String CLOSED = "the client is closed";

  final Callbacks callbacks = new Callbacks();
  final Sessions sessions = new Sessions(this);
  final DurableSessions durables = new DurableSessions(sessions);
  final AppTransactions appTransactions;
  final boolean releasesWithoutWaiting;

  private final Path socket;
  private final Duration timeout;
  private final DataSource database;
  private final List<Subscriber> subscribers = new CopyOnWriteArrayList<>();
  private final ScheduledExecutorService upkeep;
  private volatile Connection current;
  private volatile boolean closed;

  Link(Path socket, SupervisorBuilder options) {
    this.socket = socket;
    timeout = options.timeout;
    database = options.database;
    releasesWithoutWaiting = options.releasesWithoutWaiting;
    appTransactions = new AppTransactions(options, sessions);
    // A database that hangs must not hold up the keepalives.
    upkeep = Executors.newScheduledThreadPool(database == null ? 1 : 2, Threads.daemons("upkeep"));
  }

  void start() {
    try {
      connection();
    } catch (SupervisorException e) {
      throw new SupervisorException(e.code(), e.getMessage() + ". Is there a supervisor? " + SupervisorBuilder.HOW_TO_START);
    }
    upkeep.scheduleWithFixedDelay(this::keepUp, UPKEEP_MILLIS, UPKEEP_MILLIS, TimeUnit.MILLISECONDS);
    if (database != null) {
      upkeep.scheduleWithFixedDelay(new Settler(this, database), 0, SETTLING_MILLIS, TimeUnit.MILLISECONDS);
    }
  }

  Connection connection() {
    return connection(timeout);
  }

  /** Threads that find it broken dial side by side, so that none waits out another's timeout. */
  private Connection connection(Duration limit) {
    Connection known = current;
    if (known != null && known.isOpen()) {
      return known;
    } else if (closed) {
      throw new SupervisorException(Code.UNAVAILABLE, CLOSED);
    }
    return adopt(Connection.open(socket, limit, this));
  }

  private synchronized Connection adopt(Connection fresh) {
    if (closed || current != null && current.isOpen()) {
      fresh.close(CLOSED);
    } else {
      current = fresh;
    }
    return current;
  }

  /** Runs an operation that needs no session, and takes NOT_FOUND for no error. */
  Optional<JsonNode> find(String op, ObjectNode params) {
    try {
      return Optional.of(connection().call(op, params));
    } catch (SupervisorException e) {
      if (e.code() == Code.NOT_FOUND) {
        return Optional.empty();
      }
      throw e;
    }
  }

  /** The rows of tx/list. */
  List<JsonNode> transactions() {
    List<JsonNode> rows = new ArrayList<>();
    connection().call("tx/list", Json.object()).path("transactions").forEach(rows::add);
    return rows;
  }

  Registration subscribe(Subscriber subscriber) {
    Registration registration = () -> {
      subscribers.remove(subscriber);
      subscriber.close();
    };
    subscribers.add(subscriber); // An event may come right behind the reply.
    try {
      subscriber.renew(connection());
    } catch (SupervisorException e) {
      registration.close();
      throw e;
    }
    return registration;
  }

  private void keepUp() {
    sessions.closeThoseOfDeadThreads();
    durables.keepAlive();
    for (Subscriber subscriber : subscribers) {
      try {
        subscriber.renew(connection(Duration.ZERO));
      } catch (SupervisorException e) {
        Threads.LOG.log(Level.DEBUG, "cannot register a listener again yet", e);
      }
    }
  }

  @Override
  public void event(String name, JsonNode data) {
    if (name.equals("lock_lost")) {
      sessions.lockLost(data);
    } else if (name.equals("directory_lock_lost")) {
      sessions.directoryLockLost(data);
    }
    subscribers.forEach(subscriber -> subscriber.event(name, data));
  }

  @Override
  public void broken(Connection connection, String reason) {
    sessions.broken(connection, reason);
    if (!reason.equals(CLOSED)) {
      Threads.LOG.log(Level.WARNING, "lost the supervisor at " + socket + ": " + reason);
      subscribers.forEach(Subscriber::broken);
    }
  }

  void close() {
    appTransactions.close();
    current.flush();
    synchronized (this) {
      closed = true;
      upkeep.shutdownNow();
      current.close(CLOSED);
    }
  }
}
