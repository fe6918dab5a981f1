package io.github.fwdsupervisor;

/** A failed operation. Branch on {@link #code()}: the message is for people, and may change. */
public final class SupervisorException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The error codes of the local API. */
  public enum Code {
    /** The lock is taken, and the request did not wait. */
    LOCKED,
    /** The wait for a lock ran out. */
    TIMEOUT,
    /** To wait would close a cycle, which the message names. */
    DEADLOCK,
    /** The key, id or name is taken. */
    DUPLICATE,
    /** The present state or version does not allow this. */
    CONFLICT,
    /** The lock or claim is another's. */
    NOT_HOLDER,
    /** A lock that the work relied on was taken away. */
    LOCK_LOST,
    /** There is no such thing, or it has ended. */
    NOT_FOUND,
    /** The server is draining and takes no new work. */
    SUSPENDED,
    /** The supervisor could not be reached or could not act. A write may or may not have happened. */
    UNAVAILABLE,
    /** The request is malformed. */
    INVALID,
    /** The request passes a limit. */
    TOO_LARGE;

    /** A code that a newer supervisor adds reads as UNAVAILABLE, which promises nothing. */
    static Code parse(String text) {
      for (Code code : values()) {
        if (code.name().equalsIgnoreCase(text)) {
          return code;
        }
      }
      return UNAVAILABLE;
    }
  }

  private final Code code;

  SupervisorException(Code code, String message) {
    super(message);
    this.code = code;
  }

  SupervisorException(Code code, String message, Throwable cause) {
    super(message, cause);
    this.code = code;
  }

  /** {@return why the operation failed} */
  public Code code() {
    return code;
  }
}
