package io.github.fwdsupervisor;

import io.github.fwdsupervisor.SupervisorException.Code;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One acquire of one or more keys. A key is held in the strongest mode among its session's open locks, until the last
 * is closed. A lock that was acquired in a transaction ends with that transaction, neither sooner nor later.
 */
public final class RecordLock implements AutoCloseable {
  private final Session session;
  private final List<Hold> holds;
  private final Hold.Mode mode;
  private final Transaction tx;
  private final AtomicBoolean closed = new AtomicBoolean();

  RecordLock(Session session, List<Hold> holds, Hold.Mode mode, Transaction tx) {
    this.session = session;
    this.holds = holds;
    this.mode = mode;
    this.tx = tx;
  }

  /** {@return the fencing token, which is greater than that of every earlier holder of these keys} */
  public long token() {
    return holds.stream().mapToLong(hold -> hold.token).max().orElseThrow();
  }

  /** {@return whether it is more than a share} */
  public boolean isExclusive() {
    return mode == Hold.Mode.EXCLUSIVE;
  }

  /**
   * Throws {@code LOCK_LOST} if the client has heard that the lock was taken away, and {@code NOT_HOLDER} if it was
   * given up. A loss may still be on its way: only a token or a guarded write is proof against that.
   */
  public void check() {
    throwIfLost();
    if (session.isClosed() || (tx == null ? closed.get() : tx.hasEnded())) {
      throw new SupervisorException(Code.NOT_HOLDER, "lock \"" + holds.get(0).key + "\" has been released");
    }
  }

  /** Releases the lock, and throws {@code LOCK_LOST} if it was not held all along. Closing again does nothing. */
  @Override
  public void close() {
    if (closed.getAndSet(true)) {
      return;
    }
    try {
      if (tx == null) {
        session.locks.release(holds, mode);
      }
    } catch (SupervisorException e) {
      if (e.code() != Code.NOT_FOUND && session.isOpen()) {
        throw e;
      }
      throw new SupervisorException(Code.LOCK_LOST, "lock \"" + holds.get(0).key + "\" was lost: " + e.getMessage());
    }
    throwIfLost();
  }

  /** The hold that a guarded write names. */
  Hold guard() {
    check();
    return holds.get(0);
  }

  int size() {
    return holds.size();
  }

  private void throwIfLost() {
    for (Hold hold : holds) {
      if (hold.lost != null) {
        throw new SupervisorException(Code.LOCK_LOST, "lock \"" + hold.key + "\" was lost: " + hold.lost);
      }
    }
  }
}
