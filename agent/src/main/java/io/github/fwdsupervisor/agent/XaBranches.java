package io.github.fwdsupervisor.agent;

import java.sql.SQLException;
import java.util.Collection;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** The branches that are prepared in resources, by what the transaction manager asks of them and what they answer. */
final class XaBranches {
  private static final String POSTGRESQL_SHUTDOWN = "57P0";

  private final Narayana narayana;
  private final Map<String, Branch> prepared = new ConcurrentHashMap<>();
  /** For each listing under way, the branches that have ended since it began. */
  private final Map<Thread, Set<String>> listings = new ConcurrentHashMap<>();

  /** The resource is the server's name for the database, or empty if it has none. */
  record Branch(Xid xid, String resource, boolean heuristic) {}

  XaBranches(Narayana narayana) {
    this.narayana = narayana;
  }

  Collection<Branch> prepared() {
    return prepared.values();
  }

  List<Rule> rules() {
    return List.of(
        rule(this::prepare, "prepare/1"),
        rule(this::complete, "commit/2", "rollback/1", "forget/1"),
        rule(this::list, "recover/1"));
  }

  /** Resources wrap each other, and only the outermost call counts. */
  private static Rule rule(Site site, String... methods) {
    return new Rule(List.of("javax.transaction.xa.XAResource"), List.of("javax/transaction/xa/XAException"), List.of(methods),
        (self, arguments) -> {
          Caller caller = Caller.current();
          if (caller.inXaResource || !(arguments[0] instanceof Xid || arguments[0] instanceof Integer)) {
            return null;
          }
          Site.Exit exit = (Site.Exit) site.enter(self, arguments);
          caller.inXaResource = true;
          return Site.atExit((result, thrown) -> {
            caller.inXaResource = false;
            exit.run(result, thrown);
          });
        });
  }

  private Site.Exit prepare(Object resource, Object[] arguments) {
    Xid xid = (Xid) arguments[0];
    return (vote, thrown) -> {
      // A resource that is out of reach may have prepared all the same.
      if (thrown == null ? vote.equals(XAResource.XA_OK) : codeOf(thrown) == XAException.XAER_RMFAIL) {
        prepared.put(key(xid), new Branch(xid, nameOf(resource), false));
      }
    };
  }

  private Site.Exit complete(Object resource, Object[] arguments) {
    Xid xid = (Xid) arguments[0];
    return (result, thrown) -> {
      if (arguments.length == 2 && Boolean.FALSE.equals(arguments[1]) && thrown instanceof XAException failure) {
        correctShutdownError(failure);
      }
      int code = thrown == null ? XAResource.XA_OK : codeOf(thrown);
      if (code >= XAException.XA_HEURMIX && code <= XAException.XA_HEURHAZ) {
        prepared.put(key(xid), new Branch(xid, nameOf(resource), true));
      } else if (code == XAResource.XA_OK || code == XAException.XAER_NOTA || code >= XAException.XA_RBBASE) {
        String key = key(xid);
        listings.values().forEach(ended -> ended.add(key));
        prepared.remove(key);
      }
    };
  }

  /**
   * PostgreSQL's driver answers a commit with "rolled back" if the database is shutting down, though the branch stays prepared.
   * A manager would roll the other branches back, and never try this one again.
   */
  private static void correctShutdownError(XAException failure) {
    if (failure.errorCode == XAException.XAER_RMERR && failure.getCause() instanceof SQLException cause
        && String.valueOf(cause.getSQLState()).startsWith(POSTGRESQL_SHUTDOWN)) {
      failure.errorCode = XAException.XAER_RMFAIL;
    }
  }

  /** Finds the branches of an earlier run, and those that ended though their resource's answer was lost. */
  private Site.Exit list(Object resource, Object[] arguments) {
    Set<String> missing = new HashSet<>(prepared.keySet());
    Set<String> ended = ConcurrentHashMap.newKeySet();
    listings.put(Thread.currentThread(), ended);
    return (result, thrown) -> {
      String name = nameOf(resource);
      for (Xid xid : result instanceof Xid[] xids ? xids : new Xid[0]) {
        String key = key(xid);
        missing.remove(key);
        if (narayana.owns(xid) && prepared.putIfAbsent(key, new Branch(xid, name, false)) == null && ended.contains(key)) {
          prepared.remove(key);
        }
      }
      listings.remove(Thread.currentThread());
      if (thrown == null && !name.isEmpty() && ((Integer) arguments[0] & XAResource.TMSTARTRSCAN) != 0) {
        missing.forEach(key -> prepared.computeIfPresent(key, (same, branch) -> branch.resource().equals(name) ? null : branch));
      }
    };
  }

  private static int codeOf(Throwable thrown) {
    return thrown instanceof XAException e && e.errorCode != 0 ? e.errorCode : XAException.XAER_RMFAIL;
  }

  private static String nameOf(Object resource) {
    return Reflect.has(resource, "getJndiName") && Reflect.call(resource, "getJndiName") instanceof String name ? name : "";
  }

  private static String key(Xid xid) {
    return HexFormat.of().formatHex(xid.getGlobalTransactionId()) + "_" + HexFormat.of().formatHex(xid.getBranchQualifier());
  }
}
