package io.github.fwdsupervisor.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;

/** What the agent knows of one thread. Unless a field says otherwise, only that thread touches it. */
final class Caller {
  private static final ThreadLocal<Caller> CURRENT = ThreadLocal.withInitial(Caller::new);

  final Thread thread = Thread.currentThread();
  /** How much work it has in hand. Changed under the ledger's lock. */
  volatile int carried;
  /** That of the work in hand. */
  int generation;
  /** Set while it waits for a message to arrive, which is no wait for another thread. */
  volatile boolean polling;

  /** The fingerprints of the first call with which it began work, and of one that the stop refused; or 0. */
  long firstCall;
  long refusedCall;

  boolean inRequest;
  boolean inJob;
  boolean inPoolUpkeep;
  boolean inTransactionManager;
  boolean inXaResource;
  /** The innermost call of a JDBC statement. */
  JdbcSites.Execution execution;
  /** The JTA transaction that is associated with it. */
  Work transaction;
  /** The outermost layer of the manager's begin that can name the transaction. */
  Object manager;
  /** The JDBC transactions in which it has run a statement. Some may have ended. */
  final List<LocalTransaction> localTransactions = new ArrayList<>();
  /** What the client wants run when it next begins one. Any thread may take that back. */
  final Set<Runnable> atNextTransaction = ConcurrentHashMap.newKeySet(1);

  static Caller current() {
    return CURRENT.get();
  }

  /** Such a thread may begin whatever it needs. A request that passes uncounted is one too. */
  boolean isAtWork() {
    return carried > 0 || inRequest;
  }

  /** False too if its transaction has been ended with no call of the manager. */
  boolean isInJta() {
    Callable<Boolean> isOver = transaction == null ? null : transaction.isOver;
    return transaction != null && (isOver == null || !Faults.holds(isOver));
  }

  String name() {
    return thread.getName().isEmpty() ? "#" + Threads.id(thread) : thread.getName();
  }
}
