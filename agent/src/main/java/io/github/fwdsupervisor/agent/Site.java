package io.github.fwdsupervisor.agent;

/** What the agent does around a method of the app. */
@FunctionalInterface
interface Site {
  /** Has the method return at once: nothing, null or false. */
  Object SKIP = Boolean.FALSE;
  /** Has it return true at once. */
  Object SKIP_AS_HANDLED = Boolean.TRUE;

  /** Returns an Exit, one of the two above, or null if the method's end is of no interest. */
  Object enter(Object self, Object[] arguments) throws Exception;

  /** What is done at the method's end. */
  @FunctionalInterface
  interface Exit {
    void run(Object result, Throwable thrown) throws Exception;
  }

  /** Gives a lambda its type. */
  static Exit atExit(Exit exit) {
    return exit;
  }

  /** The one exception that reaches the app, as its cause. */
  final class Refusal extends Exception {
    static final String MESSAGE = "fwdsupervisor: this server is stopping or the thread was interrupted, so nothing was begun";
    private static final long serialVersionUID = 1L;

    Refusal(Exception forApp) {
      super(forApp);
    }

    Refusal() {
      this(new IllegalStateException(MESSAGE));
    }
  }
}
