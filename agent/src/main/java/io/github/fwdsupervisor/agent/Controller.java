package io.github.fwdsupervisor.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;

/** Carries out the supervisor's orders, on one thread. Each order says all that is wanted, so a lost one does no harm. */
final class Controller {
  /** Is long enough for a starved JVM: without its last answer, work that has ended counts as lost. */
  static final long LAST_WORD_SECONDS = 10;

  private static final long SAMPLE_MILLIS = 20;

  private final ScheduledExecutorService thread = Executors.newSingleThreadScheduledExecutor(task -> Threads.daemon("control", task));
  private final Startup startup = new Startup();
  private final Ledger ledger;
  private final Doubts doubts;
  private final DeadlockBreaker breaker;
  /** Those of --java-work that no loaded class has had. */
  private final Set<String> unmatched = ConcurrentHashMap.newKeySet();
  private volatile Consumer<Boolean> pauseSchedulers;

  private final List<Work> newlyCancelled = new ArrayList<>();
  private Future<?> sampling;
  private Awaited awaited = Awaited.NOBODY;
  /** The generation with which work in another JVM of the app lets threads through. */
  private int awaitedElsewhere = Awaited.NONE;
  private List<Doubts.Doubt> lastDoubts = List.of();

  Controller(Ledger ledger, Doubts doubts, List<String> namedMethods) {
    this.ledger = ledger;
    this.doubts = doubts;
    this.breaker = new DeadlockBreaker(ledger);
    unmatched.addAll(namedMethods);
  }

  Startup startup() {
    return startup;
  }

  void onPause(Consumer<Boolean> listener) {
    pauseSchedulers = listener;
  }

  void noteWoven(String method) {
    unmatched.remove(method);
  }

  /** Calls hangUp if it cannot reply, as when memory is short. A new connection then brings the order again. */
  void obey(Message order, Consumer<List<Message>> reply, Runnable hangUp) {
    thread.execute(() -> {
      try {
        reply.accept(describe(order, carryOut(order)));
      } catch (Error e) {
        hangUp.run();
      }
    });
  }

  /** The next answer shows what came of it. */
  void cancel(long id) {
    thread.execute(() -> ledger.cancel(id).stream().filter(work -> !newlyCancelled.contains(work)).forEach(newlyCancelled::add));
  }

  private Message carryOut(Message order) {
    Message end = new Message("end").with("id", order.text("id"));
    try {
      awaitedElsewhere = order.number("awaited") == 0 ? Awaited.NONE : order.number("awaited");
      setMode(Mode.valueOf(order.text("mode").toUpperCase(Locale.ROOT)), order.isSet("abandon"));
      end.with("recovery", doubts.narayana.prompt(order.isSet("recover")));
    } catch (RuntimeException | LinkageError e) {
      Faults.note("carry out an order", e);
    }
    return end;
  }

  /** Without a supervisor nobody would ever end the drain. */
  void disconnected() {
    obey(new Message("order").with("mode", Mode.RUNNING), lines -> { }, () -> { });
  }

  void halt(Consumer<List<Message>> reply) throws InterruptedException, ExecutionException, TimeoutException {
    ledger.awaitIdleToHalt();
    thread.submit(() -> reply.accept(describe(new Message("order"), new Message("end").with("last", true))))
        .get(LAST_WORD_SECONDS, TimeUnit.SECONDS);
  }

  private void setMode(Mode mode, boolean outOfTime) {
    if (mode != Mode.RUNNING) {
      breaker.noteShutdownHooks();
    }
    ledger.setMode(mode, outOfTime);
    if (ledger.mode() != Mode.RUNNING && sampling == null) {
      sampling = thread.scheduleWithFixedDelay(this::sample, SAMPLE_MILLIS, SAMPLE_MILLIS, TimeUnit.MILLISECONDS);
    } else if (ledger.mode() == Mode.RUNNING && sampling != null) {
      sampling.cancel(false);
      sampling = null;
      awaited = Awaited.NOBODY;
      breaker.forget();
    }
    pauseOrResume();
  }

  private void sample() {
    try {
      ledger.noticeShutdown();
      ledger.sweep();
      awaited = breaker.sample();
      ledger.letThrough(new Awaited(awaited.threads(), Math.min(awaited.anyThread(), awaitedElsewhere), awaited.anySource()));
      pauseOrResume();
    } catch (RuntimeException | Error e) {
      Faults.note("see what work waits for", e);
      ledger.letThrough(new Awaited(awaited.threads(), 1, 1));
    }
  }

  private void pauseOrResume() {
    if (pauseSchedulers != null && ledger.mode() != Mode.STOPPING) {
      pauseSchedulers.accept(ledger.mode() != Mode.RUNNING && awaited.anySource() == Awaited.NONE);
    }
  }

  private List<Message> describe(Message order, Message end) {
    Snapshot snapshot = new Snapshot();
    try {
      ledger.sweep();
      // In this order, since a transaction that ends may leave a branch in doubt.
      snapshot.addWork(ledger, newlyCancelled, order.isSet("stacks"), order.isSet("all"));
      newlyCancelled.clear();
      listDoubts(end);
      snapshot.addDoubts(lastDoubts);
      startup.describe(end);
    } catch (RuntimeException | LinkageError e) {
      Faults.note("list the work", e);
    }
    List<Message> lines = snapshot.lines();
    unmatched.forEach(method -> lines.add(new Message("unmatched").with("name", method)));
    int finished = 0;
    for (Kind kind : Kind.values()) {
      finished += ledger.finished(kind);
    }
    lines.add(end.with("finished", finished).with("requests", ledger.finished(Kind.REQUEST)).with("fault", Faults.first())
        .with("awaited", awaited.anyThread() == Awaited.NONE ? 0 : awaited.anyThread()));
    return lines;
  }

  /** A server that is stopping closes its log, and to ask for it then would open it again. */
  private void listDoubts(Message end) {
    try {
      lastDoubts = doubts.list(ledger.mode() != Mode.STOPPING && !end.isSet("last"));
    } catch (ReflectiveOperationException | RuntimeException e) {
      end.with("unlisted", "cannot read the transaction log: " + e);
    }
  }
}
