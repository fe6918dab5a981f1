package io.github.fwdsupervisor.agent;

import java.util.Map;

/**
 * Whom work under way may be waiting for. The numbers are the generation that such a thread's work gets.
 *
 * @param threads those that it is known to wait for
 * @param anyThread for all that would begin a transaction or a named method
 * @param anySource for schedulers and consumers
 */
record Awaited(Map<Thread, Integer> threads, int anyThread, int anySource) {
  static final int NONE = Integer.MAX_VALUE;
  static final Awaited NOBODY = new Awaited(Map.of(), NONE, NONE);

  int generationFor(Thread thread, Kind kind) {
    return Math.min(threads.getOrDefault(thread, NONE), kind.comesFromOutside() ? anySource : anyThread);
  }

  boolean isNobody() {
    return threads.isEmpty() && anyThread == NONE && anySource == NONE;
  }
}
