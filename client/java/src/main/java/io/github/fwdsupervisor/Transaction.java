package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The supervisor's record of a transaction that the app's database runs. A drain waits for it, and it holds its locks
 * and claims to its end. Map writes are not part of it. For two-phase commits see {@link Supervisor#track}.
 */
public final class Transaction implements AutoCloseable {
  /** Guarded by the session's lock table. */
  final Set<Hold> holds = new HashSet<>();

  private final Session session;
  private final String id;
  private final AtomicBoolean ended = new AtomicBoolean();

  Transaction(Session session, String id) {
    this.session = session;
    this.id = id;
  }

  /** {@return the id that the supervisor's commands and reports show} */
  public String id() {
    return id;
  }

  /**
   * Reserves a key of a unique index for a record, and frees the key that the record had.
   *
   * @throws SupervisorException {@code DUPLICATE} if the key is claimed for another record or transaction
   */
  public void claim(String index, String key, String record) {
    session.connection.call("index/claim", params().put("index", index).put("key", key).put("record", record));
  }

  /** Frees a key that this transaction has claimed. */
  public void unclaim(String index, String key) {
    session.connection.call("index/release", params().put("index", index).put("key", key));
  }

  /**
   * Ends the transaction, whether or not it throws.
   *
   * @throws SupervisorException {@code LOCK_LOST} if it lost a lock or its session, or expired; it is then rolled back
   */
  public void commit() {
    if (ended.getAndSet(true)) {
      throw new SupervisorException(Code.NOT_FOUND, "transaction " + id + " has already ended");
    }
    try {
      if (!session.isOpen()) {
        throw new SupervisorException(Code.LOCK_LOST, "transaction " + id + " was rolled back: its session has ended");
      }
      move("tx/commit");
    } catch (SupervisorException e) {
      try {
        rollBack();
      } catch (SupervisorException also) {
        e.addSuppressed(also);
      }
      throw e;
    }
    session.locks.transactionEnded(this);
  }

  /** Rolls the transaction back, unless it has ended. */
  @Override
  public void close() {
    if (!ended.getAndSet(true)) {
      rollBack();
    }
  }

  private void rollBack() {
    try {
      move("tx/rollback");
    } catch (SupervisorException e) {
      if (e.code() != Code.NOT_FOUND && session.isOpen()) {
        throw e;
      }
    } finally {
      session.locks.transactionEnded(this);
    }
  }

  void prepare() {
    try {
      move("tx/prepare");
    } catch (SupervisorException e) {
      session.locks.activate(this);
      throw e;
    }
  }

  /** Lets go of a prepared transaction, which outlives its session and is settled by its id. */
  void detach() {
    ended.set(true);
    session.locks.transactionEnded(this);
  }

  boolean hasEnded() {
    return ended.get();
  }

  private void move(String op) {
    session.connection.await(session.locks.deactivate(this, op), Connection.PATIENCE);
  }

  private ObjectNode params() {
    return Json.object().put("tx", id);
  }
}
