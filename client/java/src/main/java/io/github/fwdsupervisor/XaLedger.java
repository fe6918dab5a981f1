package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Keeps one record with the supervisor for each XA transaction. It is named after the first branch and ends with the last. */
final class XaLedger {
  /** How a branch ended. The record takes the last in this order that any branch had. */
  enum Outcome {
    FORGOTTEN("tx/forget"),
    COMMITTED("tx/commit"),
    ROLLED_BACK("tx/rollback"),
    /** The database may still have it prepared, so the record is left to recovery. */
    UNKNOWN(null),
    HEURISTIC("tx/heuristic");

    private final String op;

    Outcome(String op) {
      this.op = op;
    }
  }

  private final Link link;
  private final Map<String, Live> live = new ConcurrentHashMap<>();

  XaLedger(Link link) {
    this.link = link;
  }

  void start(BranchId branch) {
    while (!live.computeIfAbsent(branch.transaction(), Live::new).join(branch)) {
      // Its last branch ended just now.
    }
  }

  /** Puts the record in doubt, from when it cannot lose its locks. Fails if it has lost any. Returns whether it has the mark. */
  boolean prepare(BranchId branch, JsonNode mark) {
    Live transaction = live.get(branch.transaction());
    return transaction != null && transaction.prepare(branch, mark);
  }

  boolean isLive(BranchId branch) {
    return live.containsKey(branch.transaction());
  }

  /** Returns whether there was a record. */
  boolean end(BranchId branch, Outcome outcome) {
    Live transaction = live.get(branch.transaction());
    return transaction != null ? transaction.leave(branch, outcome) : settle(branch.toString(), outcome);
  }

  /** The records of a database that only recovery will settle. A manager would roll a one-phase commit back, with no proof. */
  List<BranchId> unsettled(String database) {
    List<BranchId> branches = new ArrayList<>();
    for (JsonNode tx : link.transactions()) {
      String state = tx.path("state").asText();
      if (state.equals("heuristic") || state.equals("in-doubt") && !tx.has("one_phase")) {
        BranchId.parse(tx.path("id").asText())
            .filter(branch -> branch.database().equals(database) && !isLive(branch))
            .ifPresent(branches::add);
      }
    }
    return branches;
  }

  /** The one-phase commits on a database that are left in doubt. */
  List<JsonNode> overdue(String database) {
    return OnePhase.overdue(link.transactions()).stream()
        .filter(tx -> BranchId.parse(tx.path("id").asText()).filter(branch -> branch.database().equals(database)).isPresent())
        .toList();
  }

  void settle(List<JsonNode> overdue, Connection database) throws SQLException {
    OnePhase.settle(overdue, database, link);
  }

  private boolean settle(String id, Outcome outcome) {
    return outcome.op != null && link.find(outcome.op, Json.object().put("tx", id)).isPresent();
  }

  /** A transaction that began in this process and still has branches. */
  private final class Live {
    private final String key;
    /** Whether each branch was asked to prepare. */
    private final Map<BranchId, Boolean> branches = new HashMap<>();
    private Transaction tx;
    private Session borrowed;
    private boolean inDoubt;
    private Outcome outcome = Outcome.FORGOTTEN;

    Live(String key) {
      this.key = key;
    }

    synchronized boolean join(BranchId branch) {
      if (live.get(key) != this) {
        return false;
      }
      if (tx == null) {
        begin(branch);
      }
      branches.putIfAbsent(branch, false);
      return true;
    }

    private void begin(BranchId first) {
      try {
        Session session = link.sessions.current();
        // The thread has suspended a transaction to run this one.
        if (session.locks.active() != null) {
          session = borrowed = link.sessions.push();
        }
        tx = session.begin(first.toString(), Duration.ZERO);
      } finally {
        if (tx == null) {
          retire();
        }
      }
    }

    synchronized boolean prepare(BranchId branch, JsonNode mark) {
      if (!branches.containsKey(branch)) {
        return false;
      }
      boolean marked = !inDoubt && tx.prepare(branches.size() == 1 ? mark : null);
      inDoubt = true;
      branches.put(branch, true);
      return marked;
    }

    synchronized boolean leave(BranchId branch, Outcome end) {
      Boolean prepared = branches.remove(branch);
      if (prepared == null) {
        return false;
      }
      // A database drops what was never prepared, whether or not it could say so.
      Outcome known = end == Outcome.UNKNOWN && !prepared ? Outcome.ROLLED_BACK : end;
      if (known.compareTo(outcome) > 0) {
        outcome = known;
      }
      if (branches.isEmpty()) {
        finish();
      }
      return true;
    }

    private void finish() {
      try {
        if (inDoubt || outcome == Outcome.HEURISTIC) {
          tx.beginToSettle(outcome.op).run();
        } else {
          tx.close();
        }
      } finally {
        retire();
      }
    }

    private void retire() {
      live.remove(key);
      if (borrowed != null) {
        borrowed.close();
      }
    }
  }
}
