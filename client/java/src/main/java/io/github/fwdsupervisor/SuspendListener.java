package io.github.fwdsupervisor;

/** The app's part in a drain. Its methods run one at a time on a thread of their own; what they throw is reported. */
@FunctionalInterface
public interface SuspendListener {
  /**
   * Stops taking work, and returns when the rest is done. The drain waits for it, within its timeout. It is interrupted
   * if the server resumes first.
   */
  void suspend() throws Exception;

  /** Takes work again. It may be called when {@link #suspend} was not. */
  default void resume() throws Exception {}
}
