package io.github.fwdsupervisor.agent;

import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The JVM's threads, and the agent's own. */
final class Threads {
  private Threads() {}

  /** It inherits nothing that would keep an app's classes alive, and is outside the app's thread groups. */
  static Thread daemon(String job, Runnable task) {
    Thread thread = new Thread(rootGroup(), task, "fwdsupervisor-" + job, 0, false);
    thread.setDaemon(true);
    thread.setContextClassLoader(Threads.class.getClassLoader());
    return thread;
  }

  @SuppressWarnings("deprecation") // its successor needs Java 19
  static long id(Thread thread) {
    return thread.getId();
  }

  /** All but the virtual ones. */
  static List<Thread> all() {
    Thread[] threads = new Thread[2 * rootGroup().activeCount()];
    return Arrays.asList(threads).subList(0, rootGroup().enumerate(threads));
  }

  /** Empty once they have been started, which is when the JVM is shutting down. */
  static Optional<List<Thread>> shutdownHooks() {
    try {
      Class<?> registry = Class.forName("java.lang.ApplicationShutdownHooks");
      Field field = registry.getDeclaredField("hooks");
      field.setAccessible(true);
      synchronized (registry) {
        return Optional.ofNullable((Map<?, ?>) field.get(null)).map(hooks -> hooks.keySet().stream().map(Thread.class::cast).toList());
      }
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  private static ThreadGroup rootGroup() {
    ThreadGroup group = Thread.currentThread().getThreadGroup();
    while (group.getParent() != null) {
      group = group.getParent();
    }
    return group;
  }
}
