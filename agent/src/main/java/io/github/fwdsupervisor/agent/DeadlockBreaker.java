package io.github.fwdsupervisor.agent;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Finds the held-back threads that work under way may be waiting for. Where the JVM cannot say whom a thread waits for, time
 * decides. Each generation of work that is let through must wait twice as long as the last to let more through, so a drain
 * ends even if all of the app's work waits now and then.
 */
final class DeadlockBreaker {
  private static final long BRIEF = Duration.ofMillis(100).toNanos();
  private static final long LONG = Duration.ofSeconds(5).toNanos();
  /** Shutdown code often pauses for reasons of its own, and a loop let through then may lose its pool. */
  private static final long BRIEF_IN_SHUTDOWN = Duration.ofSeconds(1).toNanos();
  private static final int MAX_DOUBLINGS = 16;
  private static final Object SHUTDOWN = new Object();

  private final Ledger ledger;
  private Map<Object, Watch> watches = Map.of();
  private List<Thread> shutdownHooks = List.of();

  /** What has been seen of one piece of work. */
  private static final class Watch {
    final long since = System.nanoTime();
    long lastBusy = since;
    long longestWait;
  }

  DeadlockBreaker(Ledger ledger) {
    this.ledger = ledger;
  }

  /** Must come before the stop signal, at which the JVM forgets them. */
  void noteShutdownHooks() {
    shutdownHooks = Threads.shutdownHooks().orElse(shutdownHooks);
  }

  void forget() {
    watches = Map.of();
  }

  /** Is called at short intervals during a drain. */
  Awaited sample() {
    Set<Thread> held = ledger.waiters().stream().map(waiter -> waiter.caller().thread).collect(Collectors.toSet());
    Sample sample = new Sample(held);
    for (Work work : ledger.withPassed()) {
      if (work.kind == Kind.PASSED && sample.now - work.since > LONG) {
        continue; // a long poll would let threads through for ever
      }
      Caller carrier = work.carrier;
      boolean waits = carrier == null || !carrier.polling && sample.follow(carrier.thread, work.generation);
      sample.judge(work, work.generation, waits, BRIEF);
    }
    if (ledger.mode() == Mode.STOPPING && !held.isEmpty()) {
      List<Thread> threads = new ArrayList<>(Stacks.exemptFromStop());
      threads.addAll(shutdownHooks.stream().filter(Thread::isAlive).toList());
      long waiting = threads.stream().filter(thread -> sample.follow(thread, 0)).count();
      sample.judge(SHUTDOWN, 0, waiting > 0 && waiting == threads.size(), BRIEF_IN_SHUTDOWN);
    }
    watches = sample.seen;
    return new Awaited(sample.threads, sample.anyThread, sample.anySource);
  }

  private final class Sample {
    final long now = System.nanoTime();
    final WaitGraph graph;
    final Map<Object, Watch> seen = new HashMap<>();
    final Map<Thread, Integer> threads = new HashMap<>();
    int anyThread = Awaited.NONE;
    int anySource = Awaited.NONE;

    Sample(Set<Thread> held) {
      graph = new WaitGraph(held);
    }

    /** Notes the held-back thread that this one waits for, or else tells whether it waits for one that is not known. */
    boolean follow(Thread thread, int generation) {
      Thread last = graph.endOfChain(thread);
      if (graph.isHeld(last)) {
        threads.merge(last, generation + 1, Math::min);
        return false;
      }
      return graph.waitsForAnother(last);
    }

    void judge(Object work, int generation, boolean waits, long brief) {
      Watch watch = watches.containsKey(work) ? watches.get(work) : new Watch();
      seen.put(work, watch);
      if (!waits) {
        watch.lastBusy = now;
      }
      watch.longestWait = Math.max(watch.longestWait, now - watch.lastBusy);
      int doublings = Math.min(generation, MAX_DOUBLINGS);
      // Work that sleeps or reads a socket may be polling, or be behind a lock in the database.
      if (waits && watch.longestWait > brief << doublings || now - watch.since > LONG << doublings) {
        anyThread = Math.min(anyThread, generation + 1);
      }
      if (waits && watch.longestWait > LONG << doublings) {
        anySource = Math.min(anySource, generation + 1);
      }
    }
  }
}
