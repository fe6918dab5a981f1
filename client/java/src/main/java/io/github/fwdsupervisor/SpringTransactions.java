package io.github.fwdsupervisor;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Spring's transactions, of any manager. This class is loaded only if the app has Spring. */
final class SpringTransactions implements AppTransactions.Source {
  private static final boolean HAS_JDBC = Reflection.find("org.springframework.jdbc.datasource.ConnectionHolder") != null;

  private final AppTransactions owner;

  SpringTransactions(AppTransactions owner) {
    this.owner = owner;
  }

  @Override
  public boolean isActive() {
    return TransactionSynchronizationManager.isSynchronizationActive() && TransactionSynchronizationManager.isActualTransactionActive();
  }

  @Override
  public List<Enlistment> enlist() {
    if (!isActive()) {
      return List.of();
    }
    if (TransactionSynchronizationManager.getResource(this) instanceof Enlistment known && !known.hasEnded()) {
      return List.of(known);
    }
    Synchronization synchronization = new Synchronization();
    TransactionSynchronizationManager.registerSynchronization(synchronization);
    synchronization.resume();
    return List.of(synchronization.enlistment);
  }

  /** A connection in auto-commit is only lent to the transaction. */
  private List<Connection> connections() {
    List<Connection> connections = new ArrayList<>();
    for (Object resource : TransactionSynchronizationManager.getResourceMap().values()) {
      if (HAS_JDBC && resource instanceof ConnectionHolder holder && holder.getConnectionHandle() != null
          && !commitsByItself(holder.getConnection())) {
        connections.add(holder.getConnection());
      }
    }
    return connections.isEmpty() ? owner.jtaConnections() : connections;
  }

  private static boolean commitsByItself(Connection connection) {
    try {
      return connection.getAutoCommit();
    } catch (SQLException e) {
      return false; // The next use of it fails too, and rolls the transaction back.
    }
  }

  /** It has the lowest precedence, so the others' work is done under the locks. */
  private final class Synchronization implements TransactionSynchronization {
    private final Enlistment enlistment = new Enlistment(owner);

    @Override
    public void suspend() {
      if (TransactionSynchronizationManager.getResource(SpringTransactions.this) == enlistment) {
        TransactionSynchronizationManager.unbindResource(SpringTransactions.this);
      }
    }

    @Override
    public void resume() {
      TransactionSynchronizationManager.unbindResourceIfPossible(SpringTransactions.this);
      TransactionSynchronizationManager.bindResource(SpringTransactions.this, enlistment);
    }

    @Override
    public void beforeCommit(boolean readOnly) {
      enlistment.beforeCommit(connections());
    }

    /** Under JTA the completion may come later, or on another thread. */
    @Override
    public void beforeCompletion() {
      suspend();
    }

    @Override
    public void afterCompletion(int status) {
      suspend();
      enlistment.afterEnd(status == STATUS_COMMITTED);
    }
  }
}
