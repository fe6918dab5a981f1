package io.github.fwdsupervisor.agent;

import java.lang.ref.Reference;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A transaction of plain JDBC, and those who have asked to hear of its commit and its end. */
final class LocalTransaction {
  private static final String ROLLED_BACK = "40000";

  private record Participant(Runnable beforeCommit, Consumer<Boolean> afterEnd) {}

  final Reference<Connection> connection;
  final Work work;
  private volatile List<Participant> participants = List.of();
  private volatile boolean ended;

  LocalTransaction(Reference<Connection> connection, Work work) {
    this.connection = connection;
    this.work = work;
  }

  boolean hasEnded() {
    return ended;
  }

  void usedBy(Caller caller) {
    caller.localTransactions.removeIf(known -> known.ended || known == this);
    caller.localTransactions.add(this);
    if (!caller.atNextTransaction.isEmpty()) {
      for (Runnable task : List.copyOf(caller.atNextTransaction)) {
        if (caller.atNextTransaction.remove(task)) {
          task.run();
        }
      }
    }
  }

  /** False if it has ended. */
  synchronized boolean enlist(Runnable beforeCommit, Consumer<Boolean> afterEnd) {
    if (!ended) {
      List<Participant> more = new ArrayList<>(participants);
      more.add(new Participant(beforeCommit, afterEnd));
      participants = more;
    }
    return !ended;
  }

  /** Returns null if it may commit. Otherwise it has been rolled back, and the app is to get what is returned. */
  SQLException beforeCommit() {
    if (participants.isEmpty()) {
      return null;
    }
    Caller caller = Caller.current();
    boolean was = caller.inPoolUpkeep;
    caller.inPoolUpkeep = true; // their statements are not the app's either
    try {
      participants.forEach(participant -> participant.beforeCommit.run());
      return null;
    } catch (RuntimeException | Error e) {
      SQLException veto = new SQLTransactionRollbackException("the transaction was rolled back: " + e.getMessage(), ROLLED_BACK, e);
      rollBack(veto);
      return veto;
    } finally {
      caller.inPoolUpkeep = was;
    }
  }

  private void rollBack(SQLException veto) {
    Connection open = connection.get();
    try (Statement statement = open.createStatement()) {
      if (open.getAutoCommit()) {
        statement.execute("ROLLBACK"); // the app began it in SQL
      } else {
        open.rollback();
      }
    } catch (SQLException e) {
      veto.addSuppressed(e);
    }
  }

  void end(boolean committed) {
    takeParticipants().forEach(participant -> participant.afterEnd.accept(committed));
  }

  /** Ends it from the agent's own thread, which must not wait for the participants. Returns true. */
  boolean endUnseen() {
    for (Participant participant : takeParticipants()) {
      Threads.daemon("transaction-end", () -> participant.afterEnd.accept(false)).start();
    }
    return true;
  }

  /** A pooled thread may remember this object for long, and must not keep the app's classes by it. */
  private synchronized List<Participant> takeParticipants() {
    List<Participant> taken = participants;
    participants = List.of();
    ended = true;
    return taken;
  }
}
