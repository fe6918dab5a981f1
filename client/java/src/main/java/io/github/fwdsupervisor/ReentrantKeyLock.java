package io.github.fwdsupervisor;

import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;

/** A key as a {@link Lock}. What is held is kept by thread, so two of these for one key are the same lock. */
record ReentrantKeyLock(Sessions sessions, String key, boolean exclusive) implements Lock {
  private static final Duration FOR_EVER = Duration.ofSeconds(-1);

  record Pair(Lock readLock, Lock writeLock) implements ReadWriteLock {}

  @Override
  public void lock() {
    acquireUninterruptibly(FOR_EVER);
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    acquire(FOR_EVER);
  }

  @Override
  public boolean tryLock() {
    return acquireUninterruptibly(Duration.ZERO);
  }

  @Override
  public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
    return acquire(Duration.ofNanos(Math.max(0, unit.toNanos(time))));
  }

  private boolean acquireUninterruptibly(Duration wait) {
    boolean interrupted = false;
    try {
      while (true) {
        try {
          return acquire(wait);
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

  private boolean acquire(Duration wait) throws InterruptedException {
    try {
      RecordLock lock = sessions.current().lock((exclusive ? LockRequest.exclusive(key) : LockRequest.share(key)).waiting(wait));
      sessions.ofThread().locks().computeIfAbsent(this, same -> new ArrayDeque<>(1)).push(lock);
      return true;
    } catch (SupervisorException e) {
      if (!wait.isNegative() && (e.code() == Code.LOCKED || e.code() == Code.TIMEOUT)) {
        return false;
      }
      throw e;
    }
  }

  @Override
  public void unlock() {
    Map<Lock, Deque<RecordLock>> held = sessions.ofThread().locks();
    Deque<RecordLock> nested = held.get(this);
    if (nested == null) {
      throw new IllegalMonitorStateException("this thread does not hold " + this);
    }
    if (nested.size() == 1) {
      held.remove(this);
    }
    nested.pop().close();
  }

  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a lock of the supervisor has no conditions");
  }

  @Override
  public String toString() {
    return (exclusive ? "lock \"" : "a share of lock \"") + key + '"';
  }
}
