package io.github.fwdsupervisor;

/** A listener's place with its {@link Supervisor}. It outlasts a broken connection. */
public interface Registration extends AutoCloseable {
  /** Removes the listener. A call to it that is under way or queued may still come. */
  @Override
  void close();
}
