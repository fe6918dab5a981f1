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
  private static final int LISTED = 50_000;

  private final List<Message> lines = new ArrayList<>();

  List<Message> lines() {
    return lines;
  }

  /** The cancelled work is named even if it has ended. */
  void addWork(Ledger ledger, List<Work> cancelled, boolean withStacks, boolean listsAll) {
    List<Work> all = ledger.underWay();
    all.removeAll(cancelled);
    all.addAll(cancelled);
    Map<Kind, Message> unnamed = new EnumMap<>(Kind.class);
    Map<Kind, Integer> counts = new EnumMap<>(Kind.class);
    for (int i = 0; i < all.size(); i++) {
      Work work = all.get(all.size() - 1 - i);
      Caller carrier = work.carrier;
      if (i >= (listsAll ? LISTED : NAMED) && work.cancelledAs == null) {
        unnamed.computeIfAbsent(work.kind, kind -> lineOf(work, "and more"));
        counts.merge(work.kind, 1, Integer::sum);
      } else {
        Message line = lineOf(work, work.describe()).with("cancelled", work.cancelledAs != null);
        lines.add(withStacks && carrier != null && i < NAMED ? line.with("stack", Stacks.format(carrier.thread)) : line);
      }
    }
    unnamed.forEach((kind, line) -> lines.add(line.with("count", counts.get(kind))));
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

  private static Message lineOf(Work work, String name) {
    return new Message("work").with("id", work.id).with("kind", work.kind.label).with("name", name).with("age", age(work.since));
  }

  private static long age(long since) {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - since);
  }
}
