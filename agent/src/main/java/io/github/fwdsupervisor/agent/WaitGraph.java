package io.github.fwdsupervisor.agent;

import java.lang.management.LockInfo;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;

/** Who waits for whom, as far as the JVM knows: for a monitor, a lock, a thread's end or an executor's future. */
final class WaitGraph {
  private static final int LONGEST_CHAIN = 32;
  /** A runtime made with jlink may lack it. */
  private static final boolean MANAGED = ModuleLayer.boot().findModule("java.management").isPresent();

  private final Set<Thread> held;
  private List<Thread> all;

  WaitGraph(Set<Thread> held) {
    this.held = held;
  }

  boolean isHeld(Thread thread) {
    return held.contains(thread);
  }

  /** The thread that this one waits for in the end, which may be itself. */
  Thread endOfChain(Thread thread) {
    Thread last = thread;
    for (int i = 0; i < LONGEST_CHAIN && !isHeld(last); i++) {
      Thread next = awaitedBy(last);
      if (next == null) {
        break;
      }
      last = next;
    }
    return last;
  }

  /** False for a thread that runs, reads or sleeps. */
  boolean waitsForAnother(Thread thread) {
    return switch (thread.getState()) {
      case BLOCKED, WAITING -> true;
      case TIMED_WAITING -> LockSupport.getBlocker(thread) != null || !MANAGED || lockOf(info(thread)) != null;
      default -> false;
    };
  }

  private Thread awaitedBy(Thread thread) {
    if (LockSupport.getBlocker(thread) instanceof FutureTask<?> task) {
      return (Thread) Reflect.field(task, "runner");
    }
    ThreadInfo info = MANAGED && thread.getState() != Thread.State.RUNNABLE ? info(thread) : null;
    LockInfo lock = lockOf(info);
    if (lock == null) {
      return null;
    }
    for (Thread other : all()) {
      boolean isJoined = System.identityHashCode(other) == lock.getIdentityHashCode();
      if (other != thread && (isJoined || Threads.id(other) == info.getLockOwnerId())) {
        return other;
      }
    }
    return null;
  }

  private List<Thread> all() {
    if (all == null) {
      all = new ArrayList<>(held);
      all.addAll(Threads.all());
    }
    return all;
  }

  /** Null for a virtual thread. */
  private static ThreadInfo info(Thread thread) {
    return ManagementFactory.getThreadMXBean().getThreadInfo(Threads.id(thread));
  }

  private static LockInfo lockOf(ThreadInfo info) {
    return info == null ? null : info.getLockInfo();
  }
}
