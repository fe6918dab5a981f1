package io.github.fwdsupervisor.agent;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;

/** Quartz. A job counts from when its trigger is marked as fired, since from then on nobody else will run it. */
final class QuartzSites {
  private static final String SHELL = "org.quartz.core.JobRunShell";

  private final Ledger ledger;
  private final Set<Object> schedulers = Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));
  /** Those that the agent has put on standby. Only its own thread touches this. */
  private final List<Object> paused = new ArrayList<>();
  private final Map<Object, Work> shells = new ConcurrentHashMap<>();
  private final ThreadLocal<Work> firing = new ThreadLocal<>();

  QuartzSites(Ledger ledger, Controller controller) {
    this.ledger = ledger;
    controller.onPause(this::setPaused);
  }

  List<Rule> rules() {
    return List.of(
        Rule.inClass("org.quartz.core.QuartzScheduler", "start/0",
            (self, arguments) -> Site.atExit((result, thrown) -> schedulers.add(self))),
        new Rule(List.of("org.quartz.spi.JobStore"), List.of("triggersFired"), List.of("triggersFired/1"), this::fire),
        Rule.inClass(SHELL, "initialize", this::initialize),
        Rule.inClass(SHELL, "run/0", this::run));
  }

  /** Standby also gives back the triggers that a scheduler has taken, which others in its cluster can then fire. */
  private void setPaused(boolean pause) {
    if (!pause) {
      paused.stream().filter(QuartzSites::isAlive).forEach(scheduler -> Reflect.call(scheduler, "start"));
      paused.clear();
      return;
    }
    for (Object scheduler : schedulers.toArray()) {
      if (isAlive(scheduler) && !(Boolean) Reflect.call(scheduler, "isInStandbyMode")) {
        Reflect.call(scheduler, "standby");
        paused.add(scheduler);
      }
    }
  }

  private static boolean isAlive(Object scheduler) {
    return !(Boolean) Reflect.call(scheduler, "isShuttingDown");
  }

  private Object fire(Object store, Object[] arguments) {
    endFiring();
    Work work = JobSites.beginAtSource(ledger, Kind.SCHEDULED, "Quartz trigger");
    if (work == null) {
      return Site.SKIP;
    }
    firing.set(work);
    Thread thread = Thread.currentThread();
    return Site.atExit((result, thrown) -> {
      ledger.putDown(work);
      // If the trigger yields no job, the scheduler's thread goes back to waiting.
      work.isOver = () -> thread.getState() != Thread.State.RUNNABLE && thread.getState() != Thread.State.BLOCKED;
    });
  }

  private void endFiring() {
    Work work = firing.get();
    if (work != null) {
      firing.remove();
      ledger.drop(work);
    }
  }

  private Site.Exit initialize(Object shell, Object[] arguments) {
    Object job = Reflect.call(Reflect.call(Reflect.field(shell, "firedTriggerBundle"), "getJobDetail"), "getKey");
    Work work = ledger.adopt(Kind.SCHEDULED, "Quartz job " + job);
    shells.put(shell, work);
    return (result, thrown) -> {
      ledger.putDown(work);
      if (thrown != null) {
        ledger.drop(shells.remove(shell));
      }
    };
  }

  private Site.Exit run(Object shell, Object[] arguments) {
    Work work = shells.remove(shell);
    return work != null && ledger.takeOver(work, 0) ? JobSites.run(ledger, work) : null;
  }
}
