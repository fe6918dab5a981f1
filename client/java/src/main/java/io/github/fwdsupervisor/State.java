package io.github.fwdsupervisor;

/** Where the server is in its life cycle. */
public enum State {
  /** The app is not ready yet. */
  STARTING,
  /** Another server is live. */
  STANDBY,
  /** It takes work. */
  RUNNING,
  /** It still serves, while load balancers learn that it is leaving. */
  PRE_SUSPEND,
  /** It refuses new work, and waits for the rest. */
  SUSPENDING,
  /** It is drained, until it is resumed. */
  SUSPENDED,
  /** The app has been asked to exit. */
  STOPPING,
  /** The member's lease has lapsed, and the app is being stopped with no drain. */
  FENCED,
  /** A state that a newer supervisor has added. */
  UNKNOWN;

  static State parse(String text) {
    for (State state : values()) {
      if (state.name().replace('_', '-').equalsIgnoreCase(text)) {
        return state;
      }
    }
    return UNKNOWN;
  }
}
