package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;

/**
 * One thread of work, which owns locks and has at most one active transaction. It may pass from thread to thread, but
 * does one thing at a time. It ends when it is closed or its connection breaks, and never comes back.
 */
public final class Session implements AutoCloseable {
  private static final String ONCE_MAP = "fwdsupervisor.once";

  final Link link;
  final Connection connection;
  final LockTable locks;
  final Map<String, DirectoryLock> directoryLocks = new ConcurrentHashMap<>();
  private final Sessions registry;
  private final String id;
  private volatile boolean closed;
  private volatile String failure;
  /** How many of the app's transactions have locks of it, and whether it is to be closed after them. */
  private int retainers;
  private boolean closing;

  Session(Link link, Connection connection, String id) {
    this.link = link;
    this.registry = link.sessions;
    this.connection = connection;
    this.id = id;
    this.locks = new LockTable(this, connection);
  }

  /** {@return the id that the supervisor's commands and tables show} */
  public String id() {
    return id;
  }

  /** {@return an exclusive lock on one key} It is short for {@code lock(LockRequest.exclusive(key))}. */
  public RecordLock lock(String key) throws InterruptedException {
    return lock(LockRequest.exclusive(key));
  }

  /**
   * {@return the lock, once it is granted} A key that the session holds in a sufficient mode is only counted again, and
   * keeps its pool and table.
   *
   * @throws SupervisorException {@code LOCKED}, {@code TIMEOUT} or {@code DEADLOCK} if it is not granted
   * @throws InterruptedException after the wait is withdrawn. A grant that came first is closed like any other.
   */
  public RecordLock lock(LockRequest request) throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    requireOpen();
    RecordLock lock;
    try {
      lock = locks.acquire(request);
    } catch (SupervisorException e) {
      throw noticeEnd(e);
    }
    boolean wanted = false;
    try {
      if (Thread.interrupted()) {
        throw new InterruptedException();
      } else if (!lock.belongsToTransaction()) {
        link.appTransactions.acquired(lock);
      }
      wanted = true;
      return lock;
    } finally {
      if (!wanted) {
        lock.abandon();
      }
    }
  }

  /**
   * {@return whether it has run the job, which it does unless some member has begun it in this period} The job runs under the
   * exclusive lock of its key, so it waits for an earlier period's run. One that fails has still used its period.
   */
  public boolean oncePer(String key, Duration period, Runnable job) throws InterruptedException {
    LockRequest request = LockRequest.exclusive(key);
    requireOpen();
    JsonNode claim = connection.call("once/claim", Json.object().put("key", key).put("period", Json.seconds(period)));
    if (!claim.path("claimed").asBoolean()) {
      return false;
    }
    RecordLock lock;
    try {
      lock = lock(request);
    } catch (SupervisorException | InterruptedException e) {
      try {
        connection.call("map/delete", Json.object().put("map", ONCE_MAP).put("key", key).set("version", claim.path("version")));
      } catch (SupervisorException also) {
        e.addSuppressed(also);
      }
      throw e;
    }
    try (lock) {
      job.run();
    }
    return true;
  }

  /**
   * {@return a new transaction with no timeout}
   *
   * @throws SupervisorException {@code SUSPENDED} in a drain, or {@code CONFLICT} if one is already active
   */
  public Transaction begin() {
    return begin(Duration.ZERO);
  }

  /** {@return a new transaction that loses its locks, and cannot commit, once a positive timeout has passed} */
  public Transaction begin(Duration timeout) {
    return begin("", timeout);
  }

  Transaction begin(String txId, Duration timeout) {
    requireOpen();
    ObjectNode params = params().put("id", txId).put("timeout", Json.seconds(timeout));
    try {
      Transaction tx = new Transaction(this, connection.call("tx/begin", params).path("tx").asText(), false);
      locks.activate(tx);
      return tx;
    } catch (SupervisorException e) {
      throw noticeEnd(e);
    }
  }

  /**
   * Rolls back the active transaction and frees the locks. If any has joined one of the app's own transactions, that is put off
   * until it ends. Closing a session that has ended does nothing.
   */
  @Override
  public void close() {
    synchronized (locks) {
      closing = retainers > 0;
      if (closing) {
        return;
      }
    }
    boolean wasOpen = isOpen();
    forget();
    try {
      if (wasOpen) {
        connection.call("session/close", params());
      }
    } catch (SupervisorException e) {
      if (e.code() != Code.NOT_FOUND && connection.isOpen()) {
        throw e;
      }
    }
  }

  void retain() {
    synchronized (locks) {
      retainers++;
    }
  }

  void unretain() {
    synchronized (locks) {
      if (--retainers > 0 || !closing) {
        return;
      }
    }
    close();
  }

  void awaitReleases(List<Future<JsonNode>> replies) {
    for (Future<JsonNode> reply : replies) {
      try {
        connection.await(reply, Connection.CALL_TIMEOUT);
      } catch (SupervisorException e) {
        released(e);
      }
    }
  }

  /** Hears the outcome of a release that no caller does. A lock that stays held would be freed by nobody. */
  void released(Throwable error) {
    if (error instanceof SupervisorException e && isOpen() && !Set.of(Code.LOCK_LOST, Code.NOT_HOLDER, Code.NOT_FOUND).contains(e.code())) {
      fail("a lock could not be released: " + e.getMessage());
      connection.send("session/close", params());
    }
  }

  /** Closes the session on this side only. */
  void forget() {
    closed = true;
    registry.remove(this);
    locks.clear();
  }

  void fail(String reason) {
    failure = reason;
    registry.remove(this);
    registry.reportLoss(this, locks.loseAll(reason), reason);
    registry.reportLoss(this, DirectoryLock.lose(this, path -> true), reason);
  }

  boolean isOpen() {
    return !closed && failure == null && connection.isOpen();
  }

  boolean isClosed() {
    return closed;
  }

  ObjectNode params() {
    return Json.object().put("session", id);
  }

  private void requireOpen() {
    if (closed) {
      throw new SupervisorException(Code.NOT_FOUND, "session " + id + " is closed");
    } else if (!isOpen()) {
      String reason = failure == null ? "the connection broke" : failure;
      throw new SupervisorException(Code.UNAVAILABLE, "session " + id + " has ended: " + reason);
    }
  }

  /** The supervisor does not announce the end of a session that holds nothing. */
  private SupervisorException noticeEnd(SupervisorException e) {
    if (e.code() == Code.NOT_FOUND) {
      fail(e.getMessage());
    }
    return e;
  }
}
