package io.github.fwdsupervisor;

import io.github.fwdsupervisor.XaLedger.Outcome;
import java.lang.System.Logger.Level;
import java.util.LinkedHashMap;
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

  TrackedResource(XaLedger ledger, String name, XAResource database) {
    this.ledger = ledger;
    this.name = name;
    this.database = database;
  }

  @Override
  public void start(Xid xid, int flags) throws XAException {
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
    prepareRecord(xid);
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

  private void prepareRecord(Xid xid) throws XAException {
    try {
      ledger.prepare(branch(xid));
    } catch (SupervisorException e) {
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
    prepareRecord(xid);
    Outcome outcome = Outcome.ROLLED_BACK; // Whatever goes wrong, nothing stays prepared.
    try {
      database.commit(xid, true);
      outcome = Outcome.COMMITTED;
    } catch (XAException e) {
      outcome = outcomeOf(e) == Outcome.HEURISTIC ? Outcome.HEURISTIC : outcome;
      throw e;
    } finally {
      endQuietly(xid, outcome);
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
      }
    } catch (SupervisorException e) {
      throw failure(XAException.XAER_RMFAIL, e);
    }
    Xid[] prepared = database.recover(flags);
    for (Xid xid : prepared == null ? new Xid[0] : prepared) {
      found.put(branch(xid), xid);
    }
    return found.values().toArray(Xid[]::new);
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

  private static XAException failure(int errorCode, SupervisorException cause) {
    XAException failure = new XAException(cause.getMessage());
    failure.errorCode = errorCode;
    failure.initCause(cause);
    return failure;
  }
}
