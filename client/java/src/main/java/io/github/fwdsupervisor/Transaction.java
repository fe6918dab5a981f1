package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The supervisor's record of a transaction that the app's database runs. A drain waits for it, and it holds its locks
 * and claims to its end. Map writes are not part of it. For two-phase commits see {@link Supervisor#track}.
 */
public final class Transaction implements AutoCloseable {
  /** Guarded by the session's lock table. */
  final Set<Hold> holds = new HashSet<>();
  /** It lasts only for the commit of one of the app's own transactions, on the thread that makes it. */
  final boolean coversOneCommit;

  private final Session session;
  private final String id;
  private final AtomicBoolean ended = new AtomicBoolean();

  Transaction(Session session, String id, boolean coversOneCommit) {
    this.session = session;
    this.id = id;
    this.coversOneCommit = coversOneCommit;
  }

  /** Returns a prepared one that holds what the session keeps. */
  static Transaction coverCommit(Session session, List<Hold> kept, JsonNode mark) {
    Transaction tx = new Transaction(session, "commit:" + UUID.randomUUID(), true);
    try {
      tx.beginAndPrepare(session.params().put("under_way", true), kept, mark);
    } catch (SupervisorException e) {
      if (e.code() != Code.INVALID) {
        throw e;
      }
      tx = new Transaction(session, tx.id, true);
      tx.beginAndPrepare(session.params(), kept, mark); // The first release knows no such field.
    }
    return tx;
  }

  /** All goes out at once, so that it takes one round of a cluster. */
  private void beginAndPrepare(ObjectNode begin, List<Hold> kept, JsonNode mark) {
    Future<JsonNode> begun = session.connection.send("tx/begin", begin.put("id", id));
    session.locks.activate(this);
    List<Future<JsonNode>> extended = session.locks.extendActive(kept);
    try {
      try {
        prepare(mark);
      } finally {
        session.connection.await(begun, Connection.CALL_TIMEOUT); // Its failure is the cause of any other.
      }
      session.connection.awaitAll(extended);
    } catch (SupervisorException e) {
      throw rollBackAfter(e);
    }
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
    if (!holds.isEmpty()) {
      session.link.appTransactions.warnIfActive("Transaction.commit frees its locks before its thread's own transaction has ended, "
          + "so others may read what is not yet committed. Commit it later, or take the locks with no Transaction");
    }
    try {
      if (!session.isOpen()) {
        throw new SupervisorException(Code.LOCK_LOST, "transaction " + id + " was rolled back: its session has ended");
      }
      move("tx/commit", params());
    } catch (SupervisorException e) {
      throw rollBackAfter(e);
    }
    session.locks.transactionEnded(this, false);
  }

  private SupervisorException rollBackAfter(SupervisorException failure) {
    try {
      rollBack();
    } catch (SupervisorException also) {
      failure.addSuppressed(also);
    }
    return failure;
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
      move("tx/rollback", params());
    } catch (SupervisorException e) {
      if (e.code() != Code.NOT_FOUND && session.isOpen()) {
        throw e;
      }
    } finally {
      session.locks.transactionEnded(this, false);
    }
  }

  /** Returns whether the record has the mark, which may be null. A cluster that is not yet upgraded takes none. */
  boolean prepare(JsonNode mark) {
    try {
      move("tx/prepare", mark == null ? params() : params().set("one_phase", mark));
      return mark != null;
    } catch (SupervisorException e) {
      session.locks.activate(this);
      if (mark != null && e.code() == Code.INVALID) {
        return prepare(null);
      }
      throw e;
    }
  }

  /**
   * Sends the op that ends a prepared transaction, or with null leaves it in doubt. Returns the wait for the reply, so that the
   * session's releases can go out first. The transaction outlives its session, and so may be ended on a new connection.
   */
  Runnable beginToSettle(String op) {
    ended.set(true);
    Future<JsonNode> reply = op == null || !session.connection.isOpen() ? null : session.connection.send(op, params());
    return () -> {
      boolean settled = false;
      try {
        if (op != null) {
          awaitSettled(op, reply);
          settled = !op.equals("tx/heuristic");
        }
      } finally {
        session.locks.transactionEnded(this, !settled);
      }
    };
  }

  private void awaitSettled(String op, Future<JsonNode> reply) {
    try {
      if (reply != null) {
        session.connection.await(reply, Connection.CALL_TIMEOUT);
        return;
      }
    } catch (SupervisorException e) {
      if (e.code() == Code.NOT_FOUND) {
        return; // Another has settled it.
      }
    }
    session.link.find(op, params());
  }

  boolean hasEnded() {
    return ended.get();
  }

  private void move(String op, ObjectNode params) {
    session.connection.await(session.locks.deactivate(this, op, params), Connection.CALL_TIMEOUT);
  }

  private ObjectNode params() {
    return Json.object().put("tx", id);
  }
}
