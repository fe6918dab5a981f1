package io.github.fwdsupervisor;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Runs the app's listeners, one at a time and in order. */
final class Callbacks implements Executor {
  private static final Duration LONGEST_WAIT = Duration.ofSeconds(1);

  private record Call(Thread thread, long began) {}

  /** Its one thread ends by itself when idle, so the losses that closing causes are still told. */
  private final Executor worker =
      new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Threads.daemons("callbacks"));
  private volatile Call running;
  private volatile Future<?> lastInvalidation = CompletableFuture.completedFuture(null);

  @Override
  public void execute(Runnable listener) {
    worker.execute(() -> {
      running = new Call(Thread.currentThread(), System.nanoTime());
      try {
        listener.run();
      } catch (RuntimeException e) {
        Threads.LOG.log(Level.WARNING, "a listener failed", e);
      } finally {
        running = null;
      }
    });
  }

  synchronized void executeInvalidation(Runnable listener) {
    CompletableFuture<Void> done = new CompletableFuture<>();
    lastInvalidation = done;
    execute(() -> {
      try {
        listener.run();
      } finally {
        done.complete(null);
      }
    });
  }

  /** Keeps a lock's next holder from reading what the last one has invalidated. */
  void awaitInvalidations() {
    Future<?> last = lastInvalidation;
    Call call = running;
    if (last.isDone()
        || call != null && (call.thread == Thread.currentThread() || System.nanoTime() - call.began > LONGEST_WAIT.toNanos())) {
      return;
    }
    try {
      Threads.awaitUninterruptibly(last, LONGEST_WAIT);
    } catch (TimeoutException e) {
      Threads.LOG.log(Level.WARNING, "a listener has taken over a second, so locks are granted while a cache may be stale");
    }
  }
}
