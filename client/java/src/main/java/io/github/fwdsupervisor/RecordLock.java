package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One acquire of one or more keys, or of a prefix. A key is held in the strongest mode among its session's open locks, until
 * the last is closed.
 *
 * <p>A lock that was acquired in a {@link Transaction} ends with it, neither sooner nor later. One that has
 * {@linkplain SupervisorBuilder#joinTransactions joined} the app's own transaction lasts until it is closed and that has ended.
 */
public final class RecordLock implements AutoCloseable {
  final Session session;
  final LockRequest request;
  final List<Hold> holds;
  /** Ends its wait for the thread's next transaction. */
  volatile Runnable onClose;

  private final Transaction tx;
  private final AtomicBoolean closed = new AtomicBoolean();

  RecordLock(Session session, LockRequest request, List<Hold> holds, Transaction tx) {
    this.session = session;
    this.request = request;
    this.holds = holds;
    this.tx = tx;
  }

  /** {@return the fencing token, which is greater than that of every earlier holder of these keys} */
  public long token() {
    return holds.stream().mapToLong(hold -> hold.token).max().orElseThrow();
  }

  /** {@return whether it is more than a share} */
  public boolean isExclusive() {
    return request.mode == Hold.Mode.EXCLUSIVE;
  }

  /**
   * Throws {@code LOCK_LOST} if the client has heard that the lock was taken away, and {@code NOT_HOLDER} if it was
   * given up. A loss may still be on its way: only a token or a guarded write is proof against that.
   */
  public void check() {
    holds.forEach(Hold::throwIfLost);
    if (session.isClosed() || (tx == null ? closed.get() : tx.hasEnded())) {
      throw new SupervisorException(Code.NOT_HOLDER, request.names.get(0) + " has been released");
    }
  }

  /** Releases the lock, and throws {@code LOCK_LOST} if it was not held all along. Closing again does nothing. */
  @Override
  public void close() {
    if (closed.getAndSet(true)) {
      return;
    }
    if (tx == null) {
      try {
        session.link.appTransactions.closing(this);
      } finally {
        release();
      }
    }
    holds.forEach(Hold::throwIfLost);
  }

  /** Closes a lock that its caller never got. */
  void abandon() {
    if (!closed.getAndSet(true) && tx == null) {
      session.awaitReleases(session.locks.release(request, holds));
    }
  }

  private void release() {
    try {
      session.connection.awaitAll(session.locks.release(request, holds));
    } catch (SupervisorException e) {
      if (e.code() != Code.NOT_FOUND && session.isOpen()) {
        throw e;
      }
      throw new SupervisorException(Code.LOCK_LOST, request.names.get(0) + " was lost: " + e.getMessage());
    }
  }

  boolean isOpen() {
    return !closed.get();
  }

  boolean belongsToTransaction() {
    return tx != null;
  }

  /** Makes a map's write depend on every key of this lock. */
  void guard(ObjectNode write) {
    check();
    if (holds.size() == 1) {
      write.put("lock", holds.get(0).name.text()).put("token", holds.get(0).token);
      return;
    }
    ObjectNode tokens = write.putObject("locks");
    holds.forEach(hold -> tokens.put(hold.name.text(), hold.token));
  }
}
