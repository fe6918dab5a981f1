package io.github.fwdsupervisor;

import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Ties locks to the transactions that the app runs by its own means, or warns that they are not. */
final class AppTransactions {
  private static final Duration LONGEST_COMMIT = Duration.ofSeconds(5);

  /** One way to learn of a thread's transactions. */
  interface Source {
    boolean isActive();

    /** Returns those of the calling thread. Each is told of its transaction's commit and end. */
    List<Enlistment> enlist();
  }

  final AgentLink agent = AgentLink.find();

  /** Spring's transaction may be one of JTA, and both use JDBC, so the first that has one counts. */
  private final List<Source> sources = new ArrayList<>();
  private final Boolean chosen;
  private final boolean joins;
  private final AtomicBoolean warned = new AtomicBoolean();
  private final AtomicInteger commits = new AtomicInteger();
  private volatile boolean closed;

  AppTransactions(SupervisorBuilder options, Sessions sessions) {
    chosen = options.joinsTransactions;
    joins = chosen == null ? agent != null : chosen;
    if (Reflection.find("org.springframework.transaction.support.TransactionSynchronizationManager") != null) {
      sources.add(new SpringTransactions(this));
    }
    sources.add(new JtaTransactions(this, options.jtaTransaction, sessions));
    if (agent != null) {
      sources.add(new JdbcTransactions(this));
    }
  }

  void acquired(RecordLock lock) {
    if (!join(lock) && joins && agent != null) {
      // JDBC has no begin, so the app may think itself in a transaction that has yet to run its first statement.
      lock.onClose = agent.atNextTransaction(() -> {
        synchronized (lock) {
          if (lock.isOpen()) {
            join(lock);
          }
        }
      });
    }
  }

  void closing(RecordLock lock) {
    synchronized (lock) {
      if (lock.onClose != null) {
        lock.onClose.run();
      }
      join(lock);
    }
  }

  private boolean join(RecordLock lock) {
    if (!joins) {
      warnIfActive("a lock does not last to the end of its thread's transaction, so others may read what is not yet committed. "
          + "Use the Spring Boot starter, --java-agent or Supervisor.builder().joinTransactions(true)");
      return false;
    }
    for (Source source : sources) {
      List<Enlistment> enlistments = source.enlist();
      enlistments.forEach(enlistment -> enlistment.add(lock));
      if (!enlistments.isEmpty()) {
        return true;
      }
    }
    return false;
  }

  void warnIfActive(String risk) {
    if (!warned.get() && !Boolean.FALSE.equals(chosen) && sources.stream().anyMatch(Source::isActive) && !warned.getAndSet(true)) {
      Threads.LOG.log(Level.WARNING, risk, new Exception("it was here, and is logged only once"));
    }
  }

  /** The connections that the thread's JTA transaction has used, as far as they are known. */
  List<Connection> jtaConnections() {
    return agent == null ? List.of() : agent.jtaConnections();
  }

  void commitBegins() {
    commits.incrementAndGet();
    if (closed) {
      throw new SupervisorException(Code.LOCK_LOST, "the client is being closed, with its locks");
    }
  }

  void commitEnded() {
    commits.decrementAndGet();
  }

  /** Lets the commits in progress end, which would otherwise be left in doubt. */
  void close() {
    closed = true;
    for (long began = System.nanoTime(); commits.get() > 0 && System.nanoTime() - began < LONGEST_COMMIT.toNanos();) {
      LockSupport.parkNanos(1_000_000);
    }
  }
}
