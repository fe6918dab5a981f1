package io.github.fwdsupervisor;

/** The news that a session no longer holds a key that it did not release. */
public final class LockLoss {
  private final Session session;
  private final String key;
  private final String reason;

  LockLoss(Session session, String key, String reason) {
    this.session = session;
    this.key = key;
    this.reason = reason;
  }

  /** {@return the session that held the key} */
  public Session session() {
    return session;
  }

  /** {@return the key, or the prefix} */
  public String key() {
    return key;
  }

  /** {@return why it was lost, in words for people} */
  public String reason() {
    return reason;
  }

  @Override
  public String toString() {
    return "session " + session.id() + " lost lock \"" + key + "\": " + reason;
  }
}
