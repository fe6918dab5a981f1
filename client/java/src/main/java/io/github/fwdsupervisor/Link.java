package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Keeps a client connected, and hands the events to those whom they concern. */
final class Link implements Connection.Listener {
  private static final long UPKEEP_MILLIS = 250;
  private static final String CLOSED = "the client is closed";

  /** Its one thread ends by itself when idle, so the losses that closing causes are still told. */
  final Executor callbacks =
      new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Threads.daemons("callbacks"));
  final Sessions sessions = new Sessions(this::connection, callbacks);
  final DurableSessions durables = new DurableSessions(sessions);

  private final Path socket;
  private final Duration timeout;
  private final List<Subscriber> subscribers = new CopyOnWriteArrayList<>();
  private final ScheduledExecutorService upkeep = Executors.newSingleThreadScheduledExecutor(Threads.daemons("upkeep"));
  private volatile Connection current;
  private volatile boolean closed;

  Link(Path socket, Duration timeout) {
    this.socket = socket;
    this.timeout = timeout;
  }

  void start() {
    connection();
    upkeep.scheduleWithFixedDelay(this::keepUp, UPKEEP_MILLIS, UPKEEP_MILLIS, TimeUnit.MILLISECONDS);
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

  synchronized void close() {
    closed = true;
    upkeep.shutdownNow();
    current.close(CLOSED);
  }
}
