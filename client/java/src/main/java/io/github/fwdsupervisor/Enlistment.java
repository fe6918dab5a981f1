package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.fwdsupervisor.Hold.Mode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;

/**
 * The locks that one of the app's transactions keeps until its end.
 *
 * <p>The supervisor hears of the transaction only when it commits. For that time a prepared record holds the locks, so that
 * neither a timeout nor the app's death frees them while the commit is on its way.
 */
final class Enlistment {
  private record Use(Hold hold, Mode mode) {}

  private final AppTransactions owner;
  private final Map<Session, Set<Use>> uses = new HashMap<>();
  private final List<Transaction> records = new ArrayList<>();
  /** The connections that the commit goes through. */
  private final List<Connection> used = new ArrayList<>();
  private boolean committing;
  private volatile boolean ended;

  Enlistment(AppTransactions owner) {
    this.owner = owner;
  }

  boolean hasEnded() {
    return ended;
  }

  synchronized void add(RecordLock lock) {
    if (ended) {
      return; // It has timed out on another thread.
    }
    Session session = lock.session;
    Set<Use> ofSession = uses.get(session);
    if (ofSession == null) {
      ofSession = new HashSet<>();
      uses.put(session, ofSession);
      session.retain();
    }
    synchronized (session.locks) {
      for (Hold hold : lock.holds) {
        if (ofSession.add(new Use(hold, lock.request.mode))) {
          hold.kept.add(lock.request.mode, 1);
        }
      }
    }
  }

  /** Throws if the transaction must roll back. Connections are those that it has used, as far as they are known. */
  synchronized void beforeCommit(List<Connection> connections) {
    if (committing || ended) {
      return;
    }
    committing = true;
    owner.commitBegins();
    checkLocks();
    connections.forEach(connection -> used.add(OnePhase.physical(connection)));
    try {
      Connection only = connections.size() == 1 ? connections.get(0) : null;
      if (only == null || !only.isReadOnly()) {
        secureLocks(only);
      }
    } catch (SQLException e) {
      throw new SupervisorException(Code.UNAVAILABLE, "cannot ask the database for its transaction's id: " + e.getMessage(), e);
    }
    checkLocks(); // The news of a loss comes before any later reply.
  }

  private void secureLocks(Connection only) throws SQLException {
    JsonNode mark = null;
    for (Map.Entry<Session, Set<Use>> entry : uses.entrySet()) {
      Session session = entry.getKey();
      List<Hold> holds = entry.getValue().stream().map(Use::hold).toList();
      if (session.locks.active() != null) { // A tracked database has its own record.
        session.connection.awaitAll(session.locks.extendActive(holds));
        continue;
      }
      if (mark == null && only != null) {
        mark = OnePhase.mark(only);
        if (mark != null) {
          used.add(only); // A pool may give up its handle before the driver notices.
        }
      }
      records.add(Transaction.coverCommit(session, holds, mark));
    }
  }

  private void checkLocks() {
    uses.forEach((session, ofSession) -> {
      ofSession.forEach(use -> use.hold.throwIfLost());
      if (!session.isOpen()) {
        throw new SupervisorException(Code.LOCK_LOST, "session " + session.id() + " has ended, and with it the transaction's locks");
      }
    });
  }

  /** Never throws, since the database's outcome stands. */
  synchronized void afterEnd(boolean committed) {
    if (ended) {
      return;
    }
    ended = true;
    // A commit whose connection broke may still be on its way. Only the database can tell when it has ended.
    boolean unknown = !committed && used.stream().anyMatch(OnePhase::isBroken);
    List<Runnable> steps = new ArrayList<>();
    records.forEach(record -> steps.add(record.beginToSettle(unknown ? null : committed ? "tx/commit" : "tx/rollback")));
    uses.forEach((session, ofSession) -> {
      List<Future<JsonNode>> replies = new ArrayList<>();
      ofSession.forEach(use -> session.locks.letGo(use.hold, use.mode, replies));
      steps.add(() -> session.awaitReleases(replies));
      steps.add(session::unretain);
    });
    for (Runnable step : steps) {
      try {
        step.run();
      } catch (SupervisorException e) {
        Threads.LOG.log(Level.WARNING, "cannot free the locks of a transaction that has ended", e);
      }
    }
    if (committing) {
      owner.commitEnded();
    }
  }
}
