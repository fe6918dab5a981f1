package io.github.fwdsupervisor.agent;

/** How far the supervisor's drain has come. Each mode holds back all that the one before it does. */
enum Mode {
  RUNNING,
  /** Requests are turned away, and schedulers and consumers are paused. */
  REFUSING,
  /** Every other thread that would begin work waits too. */
  DRAINING,
  /** The app is about to get its stop signal, or has. */
  STOPPING;

  boolean reached(Mode other) {
    return compareTo(other) >= 0;
  }
}
