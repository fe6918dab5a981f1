package io.github.fwdsupervisor;

import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** The client's own threads, and how callers wait for them. */
final class Threads {
  static final System.Logger LOG = System.getLogger(Threads.class.getPackageName());

  private Threads() {}

  static ThreadFactory daemons(String job) {
    return task -> {
      Thread thread = new Thread(null, task, "fwdsupervisor-" + job, 0, false);
      thread.setDaemon(true);
      return thread;
    };
  }

  /** Waits for ever if the limit is negative. A failure is thrown anew, with the caller's stack. */
  static <T> T await(Future<T> future, Duration limit) throws InterruptedException, TimeoutException {
    try {
      return limit.isNegative() ? future.get() : future.get(TimeUnit.NANOSECONDS.convert(limit), TimeUnit.NANOSECONDS);
    } catch (ExecutionException e) {
      SupervisorException failure = (SupervisorException) e.getCause();
      throw new SupervisorException(failure.code(), failure.getMessage());
    }
  }

  static <T> T awaitUninterruptibly(Future<T> future, Duration limit) throws TimeoutException {
    long began = System.nanoTime();
    boolean interrupted = false;
    try {
      while (true) {
        Duration left = limit.minusNanos(System.nanoTime() - began);
        try {
          return await(future, left.isNegative() ? Duration.ZERO : left);
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
