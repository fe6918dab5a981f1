package io.github.fwdsupervisor.agent;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** This JVM's transactions that are prepared and not completed, from its XA resources and from Narayana's log. */
final class Doubts {
  final Narayana narayana = new Narayana();
  private final XaBranches branches = new XaBranches(narayana);
  // Only the controller's thread touches these.
  private Map<String, Boolean> log = Map.of();
  private Map<String, Long> firstSeen = Map.of();

  /** One transaction, with all of its branches. */
  record Doubt(String id, boolean heuristic, long since) {}

  List<Rule> rules() {
    List<Rule> rules = new ArrayList<>(branches.rules());
    rules.addAll(narayana.rules());
    return rules;
  }

  /** Unless it may read the log, it takes that as it last was. */
  List<Doubt> list(boolean readLog) throws ReflectiveOperationException {
    if (readLog) {
      log = narayana.log();
    }
    Map<String, Boolean> heuristic = new TreeMap<>();
    for (XaBranches.Branch branch : branches.prepared()) {
      heuristic.merge(narayana.idOf(branch.xid()), branch.heuristic(), Boolean::logicalAnd);
    }
    heuristic.putAll(log);
    Map<String, Long> seen = new HashMap<>();
    List<Doubt> doubts = new ArrayList<>();
    for (Map.Entry<String, Boolean> entry : heuristic.entrySet()) {
      seen.put(entry.getKey(), firstSeen.getOrDefault(entry.getKey(), System.nanoTime()));
      doubts.add(new Doubt(entry.getKey(), entry.getValue(), seen.get(entry.getKey())));
    }
    firstSeen = seen;
    return doubts;
  }
}
