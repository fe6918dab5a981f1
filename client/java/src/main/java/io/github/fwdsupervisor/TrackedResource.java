package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.fwdsupervisor.XaLedger.Outcome;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/**
 * Mirrors a database's branches into the supervisor. It wraps the database's resource and is not enlisted beside it,
 * since JTA leaves the order of resources open, and the record must be the first to prepare and the last to end.
 */
final class TrackedResource implements XAResource {
  private final XaLedger ledger;
  private final String name;
  private final XAResource database;
  private final TrackedConnection connection;
  /** The branch that was last started here, until it completes. */
  private volatile BranchId started;

  TrackedResource(XaLedger ledger, String name, XAResource database, TrackedConnection connection) {
    this.connection = connection;
    this.ledger = ledger;
    this.name = name;
    this.database = database;
  }

  @Override
  public synchronized void start(Xid xid, int flags) throws XAException {
    if (flags == TMJOIN || flags == TMRESUME) {
      database.start(xid, flags);
      return;
    }
    try {
      ledger.start(branch(xid));
    } catch (SupervisorException e) {
      throw failure(XAException.XAER_RMERR, e);
    }
    try {
      database.start(xid, flags);
      started = branch(xid);
    } catch (XAException | RuntimeException e) {
      if (!(e instanceof XAException xa && xa.errorCode == XAException.XAER_DUPID)) {
        endQuietly(xid, Outcome.ROLLED_BACK);
      }
      throw e;
    }
  }

  @Override
  public void end(Xid xid, int flags) throws XAException {
    database.end(xid, flags);
  }

  @Override
  public int prepare(Xid xid) throws XAException {
    prepareRecord(xid, false);
    try {
      int vote = database.prepare(xid);
      if (vote == XA_RDONLY) {
        endQuietly(xid, Outcome.COMMITTED);
      }
      return vote;
    } catch (XAException e) {
      if (outcomeOf(e) == Outcome.ROLLED_BACK) {
        endQuietly(xid, Outcome.ROLLED_BACK); // After any other error, a rollback is to come.
      }
      throw e;
    }
  }

  /** Returns whether the record is marked as one-phase. */
  private boolean prepareRecord(Xid xid, boolean onePhase) throws XAException {
    Connection physical = onePhase && branch(xid).equals(started) ? connection.physical() : null;
    try {
      return ledger.prepare(branch(xid), physical == null || OnePhase.isBroken(physical) ? null : OnePhase.mark(physical));
    } catch (SupervisorException | SQLException e) {
      XAException refusal = failure(XAException.XA_RBROLLBACK, e);
      try {
        rollback(xid);
      } catch (XAException also) {
        refusal.addSuppressed(also);
      }
      throw refusal;
    }
  }

  @Override
  public void commit(Xid xid, boolean onePhase) throws XAException {
    if (!onePhase) {
      complete(xid, Outcome.COMMITTED, () -> database.commit(xid, false));
      return;
    }
    // Otherwise a lock could be lost while the database commits.
    boolean marked = prepareRecord(xid, true);
    Outcome outcome = Outcome.ROLLED_BACK; // Whatever goes wrong, nothing stays prepared.
    try {
      database.commit(xid, true);
      outcome = Outcome.COMMITTED;
    } catch (XAException e) {
      outcome = outcomeOf(e) == Outcome.HEURISTIC ? Outcome.HEURISTIC : outcome;
      throw e;
    } finally {
      // A commit whose connection broke may still be on its way. Only the database can tell when it has ended.
      boolean unknown = marked && outcome == Outcome.ROLLED_BACK && OnePhase.isBroken(connection.physical());
      endQuietly(xid, unknown ? Outcome.UNKNOWN : outcome);
    }
  }

  @Override
  public void rollback(Xid xid) throws XAException {
    complete(xid, Outcome.ROLLED_BACK, () -> database.rollback(xid));
  }

  @Override
  public void forget(Xid xid) throws XAException {
    complete(xid, Outcome.FORGOTTEN, () -> database.forget(xid));
  }

  private interface Step {
    void run() throws XAException;
  }

  private void complete(Xid xid, Outcome outcome, Step step) throws XAException {
    try {
      step.run();
    } catch (XAException e) {
      boolean recovering = !ledger.isLive(branch(xid));
      boolean hadRecord = endQuietly(xid, e.errorCode == XAException.XAER_NOTA ? outcome : outcomeOf(e));
      // Recovery may find a record whose branch the database finished, or never prepared.
      if (e.errorCode == XAException.XAER_NOTA && recovering && hadRecord) {
        return;
      }
      throw e;
    } catch (RuntimeException e) {
      endQuietly(xid, Outcome.UNKNOWN);
      throw e;
    }
    endQuietly(xid, outcome);
  }

  /** The database's outcome stands whatever becomes of the record, which recovery can settle later. */
  private boolean endQuietly(Xid xid, Outcome outcome) {
    if (branch(xid).equals(started)) {
      started = null;
    }
    try {
      return ledger.end(branch(xid), outcome);
    } catch (SupervisorException e) {
      Threads.LOG.log(Level.WARNING, "cannot end the record of " + branch(xid), e);
      return false;
    }
  }

  private static Outcome outcomeOf(XAException e) {
    return switch (e.errorCode) {
      case XAException.XA_HEURCOM, XAException.XA_HEURRB, XAException.XA_HEURMIX, XAException.XA_HEURHAZ -> Outcome.HEURISTIC;
      case XAException.XAER_NOTA -> Outcome.ROLLED_BACK;
      default -> e.errorCode >= XAException.XA_RBBASE && e.errorCode <= XAException.XA_RBEND ? Outcome.ROLLED_BACK : Outcome.UNKNOWN;
    };
  }

  @Override
  public Xid[] recover(int flags) throws XAException {
    Map<BranchId, Xid> found = new LinkedHashMap<>();
    try {
      if ((flags & TMSTARTRSCAN) != 0) {
        ledger.unsettled(name).forEach(branch -> found.put(branch, branch));
        settleOnePhaseCommits();
      }
    } catch (SupervisorException | SQLException e) {
      throw failure(XAException.XAER_RMFAIL, e);
    }
    Xid[] prepared = database.recover(flags);
    for (Xid xid : prepared == null ? new Xid[0] : prepared) {
      found.put(branch(xid), xid);
    }
    return found.values().toArray(Xid[]::new);
  }

  /** A manager may recover through a connection that is in use, whose transaction must be left alone. */
  private void settleOnePhaseCommits() throws SQLException {
    List<JsonNode> overdue = ledger.overdue(name);
    if (overdue.isEmpty()) {
      return;
    }
    synchronized (this) {
      if (started == null && connection.physical() == null) {
        connection.getConnection(); // To close it would tell a pool that the connection is back.
      }
      if (started == null && !OnePhase.isBroken(connection.physical()) && connection.physical().getAutoCommit()) {
        ledger.settle(overdue, connection.physical());
      }
    }
  }

  @Override
  public boolean isSameRM(XAResource other) throws XAException {
    return other instanceof TrackedResource tracked && name.equals(tracked.name) && database.isSameRM(tracked.database);
  }

  @Override
  public int getTransactionTimeout() throws XAException {
    return database.getTransactionTimeout();
  }

  @Override
  public boolean setTransactionTimeout(int seconds) throws XAException {
    return database.setTransactionTimeout(seconds);
  }

  private BranchId branch(Xid xid) {
    return BranchId.of(name, xid);
  }

  private static XAException failure(int errorCode, Exception cause) {
    XAException failure = new XAException(cause.getMessage());
    failure.errorCode = errorCode;
    failure.initCause(cause);
    return failure;
  }
}
