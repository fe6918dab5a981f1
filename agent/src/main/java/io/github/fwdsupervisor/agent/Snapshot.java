package io.github.fwdsupervisor.agent;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Writes down what the JVM is doing, for the supervisor. */
final class Snapshot {
  /** Past this many of a sort, the rest are only counted. */
  private static final int NAMED = 100;

  private final List<Message> lines = new ArrayList<>();

  List<Message> lines() {
    return lines;
  }

  void addWork(Ledger ledger, boolean withStacks) {
    List<Work> all = ledger.underWay();
    Map<Kind, Integer> unnamed = new EnumMap<>(Kind.class);
    for (int i = 0; i < all.size(); i++) {
      Work work = all.get(all.size() - 1 - i);
      if (i >= NAMED) {
        unnamed.merge(work.kind, 1, Integer::sum);
        continue;
      }
      Message line = new Message("work").with("kind", work.kind.label).with("name", work.describe()).with("age", age(work.since));
      Caller carrier = work.carrier;
      lines.add(withStacks && carrier != null ? line.with("stack", Stacks.format(carrier.thread)) : line);
    }
    unnamed.forEach((kind, count) -> lines.add(new Message("work").with("kind", kind.label).with("name", "and more").with("count", count)));
    ledger.waiters().stream()
        .filter(waiter -> !waiter.kind().comesFromOutside())
        .limit(NAMED)
        .forEach(waiter -> lines.add(new Message("waiter").with("name", waiter.caller().name())));
  }

  void addDoubts(List<Doubts.Doubt> doubts) {
    for (Doubts.Doubt doubt : doubts) {
      lines.add(new Message(doubt.heuristic() ? "heuristic" : "in-doubt").with("name", doubt.id()).with("age", age(doubt.since())));
    }
  }

  private static long age(long since) {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - since);
  }
}
