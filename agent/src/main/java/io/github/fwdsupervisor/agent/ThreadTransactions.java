package io.github.fwdsupervisor.agent;

import java.sql.Connection;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Tells the Java client of the calling thread's transactions, so that its locks can join them. An app may have an older or a newer
 * client, so these methods keep their names and types.
 */
public final class ThreadTransactions {
  ThreadTransactions() {}

  /** Returns its JTA Transaction, or null. */
  public Object jtaTransaction() {
    Work work = Caller.current().transaction;
    return work == null ? null : work.jta;
  }

  /** Returns the drivers' connections on which that has run statements. */
  public Connection[] jtaConnections() {
    Work work = Caller.current().transaction;
    return (work == null ? List.<Connection>of() : work.connections).toArray(new Connection[0]);
  }

  /** Returns the drivers' connections on which it has a transaction of plain JDBC. */
  public Connection[] localConnections() {
    Caller caller = Caller.current();
    caller.localTransactions.removeIf(LocalTransaction::hasEnded);
    return caller.localTransactions.stream().map(local -> local.connection.get()).filter(Objects::nonNull).toArray(Connection[]::new);
  }

  /**
   * Asks to hear of the transaction on one of those. Returns false if it has ended.
   *
   * @param beforeCommit rolls the transaction back by throwing
   * @param afterEnd is told whether it is known to have committed, on any thread
   */
  public boolean enlist(Connection connection, Runnable beforeCommit, Consumer<Boolean> afterEnd) {
    for (LocalTransaction local : Caller.current().localTransactions) {
      if (local.connection.get() == connection && local.enlist(beforeCommit, afterEnd)) {
        return true;
      }
    }
    return false;
  }

  /** Has the thread run a task after the first statement of its next transaction of plain JDBC. Returns what takes that back. */
  public Runnable atNextTransaction(Runnable task) {
    Set<Runnable> tasks = Caller.current().atNextTransaction;
    tasks.add(task);
    return () -> tasks.remove(task);
  }
}
