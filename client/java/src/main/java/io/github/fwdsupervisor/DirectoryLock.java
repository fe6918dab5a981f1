package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;

/** A session's lock on a path of the {@link Directory}. Its loss reaches {@link Supervisor#onLockLost}, with the path as key. */
public final class DirectoryLock implements AutoCloseable {
  private static final long LONGEST_PAUSE_MILLIS = 100;

  private final Session session;
  private final String path;
  private final AtomicBoolean lost = new AtomicBoolean();

  private DirectoryLock(Session session, String path) {
    this.session = session;
    this.path = "/" + path.replaceAll("^/|/\\z", "");
  }

  /** The supervisor cannot withdraw a wait and keeps its waiters in no order, so the waiting is done here. */
  static DirectoryLock acquire(Session session, String path, String mode, Duration wait) throws InterruptedException {
    DirectoryLock lock = new DirectoryLock(session, path);
    if (session.directoryLocks.containsKey(lock.path)) {
      throw new SupervisorException(Code.CONFLICT, "session " + session.id() + " has already locked " + lock.path);
    }
    ObjectNode params = session.params().put("path", path).put("mode", mode).put("wait", 0);
    long began = System.nanoTime();
    for (long pause = 0; ; pause = Math.min(2 * pause + 1, LONGEST_PAUSE_MILLIS)) {
      Thread.sleep(pause);
      try {
        // On the reader thread, so that no loss is missed.
        session.connection.await(
            session.connection.send("directory/lock", params, result -> session.directoryLocks.put(lock.path, lock)),
            Connection.CALL_TIMEOUT);
        return lock;
      } catch (SupervisorException e) {
        if (e.code() != Code.LOCKED || wait.isZero()) {
          throw e;
        } else if (!wait.isNegative() && wait.minusNanos(System.nanoTime() - began).isNegative()) {
          throw new SupervisorException(Code.TIMEOUT, "after " + wait.toMillis() + " ms, " + e.getMessage());
        }
      }
    }
  }

  /** Marks some of a session's locks as lost, and returns the paths of those that were not yet. */
  static List<String> lose(Session session, Predicate<String> paths) {
    return session.directoryLocks.values().stream()
        .filter(lock -> paths.test(lock.path) && !lock.lost.getAndSet(true))
        .map(lock -> lock.path)
        .toList();
  }

  /** Frees the lock. Closing it again, or after its session has ended, does nothing. */
  @Override
  public void close() {
    if (session.directoryLocks.remove(path, this) && session.isOpen()) {
      session.connection.call("directory/unlock", session.params().put("path", path));
    }
  }
}
