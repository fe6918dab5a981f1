package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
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

  private final Supervisor supervisor;
  private final Sessions sessions;
  private final Map<String, Live> live = new ConcurrentHashMap<>();

  XaLedger(Supervisor supervisor, Sessions sessions) {
    this.supervisor = supervisor;
    this.sessions = sessions;
  }

  void start(BranchId branch) {
    while (!live.computeIfAbsent(branch.transaction(), Live::new).join(branch)) {
      // Its last branch ended just now.
    }
  }

  /** Puts the record in doubt, from when it cannot lose its locks. Fails if it has lost any. */
  void prepare(BranchId branch) {
    Live transaction = live.get(branch.transaction());
    if (transaction != null) {
      transaction.prepare(branch);
    }
  }

  boolean isLive(BranchId branch) {
    return live.containsKey(branch.transaction());
  }

  /** Returns whether there was a record. */
  boolean end(BranchId branch, Outcome outcome) {
    Live transaction = live.get(branch.transaction());
    return transaction != null ? transaction.leave(branch, outcome) : settle(branch.toString(), outcome);
  }

  /** The records of a database that only recovery will settle. */
  List<BranchId> unsettled(String database) {
    List<BranchId> branches = new ArrayList<>();
    for (JsonNode tx : supervisor.call("tx/list", Json.object()).path("transactions")) {
      if (List.of("in-doubt", "heuristic").contains(tx.path("state").asText())) {
        BranchId.parse(tx.path("id").asText())
            .filter(branch -> branch.database().equals(database) && !isLive(branch))
            .ifPresent(branches::add);
      }
    }
    return branches;
  }

  private boolean settle(String id, Outcome outcome) {
    return outcome.op != null && supervisor.find(outcome.op, Json.object().put("tx", id)).isPresent();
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
        Session session = sessions.current();
        // The thread has suspended a transaction to run this one.
        if (session.locks.active() != null) {
          session = borrowed = sessions.push();
        }
        tx = session.begin(first.toString(), Duration.ZERO);
      } finally {
        if (tx == null) {
          retire();
        }
      }
    }

    synchronized void prepare(BranchId branch) {
      if (!branches.containsKey(branch)) {
        return;
      }
      if (!inDoubt) {
        tx.prepare();
        inDoubt = true;
      }
      branches.put(branch, true);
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
          tx.detach();
          settle(tx.id(), outcome);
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
