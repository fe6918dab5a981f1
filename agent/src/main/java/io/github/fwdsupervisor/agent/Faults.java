package io.github.fwdsupervisor.agent;

import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;

/** The agent's first failure. It never reaches the app: the supervisor hears of it, and trusts no count from then on. */
final class Faults {
  private static final AtomicReference<String> FIRST = new AtomicReference<>();

  private Faults() {}

  /** Leaves the message out, which may quote the app's data. */
  static void note(String doing, Throwable failure) {
    StackTraceElement[] stack = failure.getStackTrace();
    FIRST.compareAndSet(null, "cannot " + doing + ": " + failure.getClass().getName() + (stack.length == 0 ? "" : " at " + stack[0]));
  }

  /** Empty if there was none. */
  static String first() {
    return FIRST.get() == null ? "" : FIRST.get();
  }

  /** Asks the app's objects a question that may race with their owner. No answer is a no. */
  static boolean holds(Callable<Boolean> question) {
    try {
      return question.call();
    } catch (Exception e) {
      return false;
    }
  }
}
