package io.github.fwdsupervisor.agent;

/** A sort of work, and the mode from which a thread may not begin it. */
enum Kind {
  REQUEST("request", Mode.REFUSING),
  /** A request that no drain waits for or turns away. */
  PASSED("request", Mode.REFUSING),
  SCHEDULED("job", Mode.REFUSING),
  DELIVERY("message", Mode.REFUSING),
  NAMED_METHOD("job", Mode.DRAINING),
  TRANSACTION("transaction", Mode.DRAINING);

  /** What a report calls it. */
  final String label;
  final Mode heldFrom;

  Kind(String label, Mode heldFrom) {
    this.label = label;
    this.heldFrom = heldFrom;
  }

  /** Tells work that a client, a clock or a broker starts from work that other work may have asked for. */
  boolean comesFromOutside() {
    return heldFrom == Mode.REFUSING;
  }
}
