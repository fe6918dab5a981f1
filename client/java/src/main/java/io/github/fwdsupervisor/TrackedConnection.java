package io.github.fwdsupervisor;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.sql.ConnectionEvent;
import javax.sql.ConnectionEventListener;
import javax.sql.StatementEventListener;
import javax.sql.XAConnection;
import javax.transaction.xa.XAResource;

/** A database's connection with a {@link TrackedResource}. Events name it as their source, since pools look it up. */
final class TrackedConnection implements XAConnection, ConnectionEventListener {
  private final XaLedger ledger;
  private final String name;
  private final XAConnection database;
  private final List<ConnectionEventListener> listeners = new CopyOnWriteArrayList<>();
  private XAResource resource;
  private volatile Connection physical;

  TrackedConnection(XaLedger ledger, String name, XAConnection database) {
    this.ledger = ledger;
    this.name = name;
    this.database = database;
    database.addConnectionEventListener(this);
  }

  @Override
  public synchronized XAResource getXAResource() throws SQLException {
    if (resource == null) {
      resource = new TrackedResource(ledger, name, database.getXAResource(), this);
    }
    return resource;
  }

  @Override
  public Connection getConnection() throws SQLException {
    Connection handle = database.getConnection();
    physical = OnePhase.physical(handle);
    return handle;
  }

  /** Returns null before the first handle. To ask for another would close the app's, and roll its transaction back. */
  Connection physical() {
    return physical;
  }

  @Override
  public void close() throws SQLException {
    database.close();
  }

  @Override
  public void connectionClosed(ConnectionEvent event) {
    listeners.forEach(listener -> listener.connectionClosed(new ConnectionEvent(this)));
  }

  @Override
  public void connectionErrorOccurred(ConnectionEvent event) {
    listeners.forEach(listener -> listener.connectionErrorOccurred(new ConnectionEvent(this, event.getSQLException())));
  }

  @Override
  public void addConnectionEventListener(ConnectionEventListener listener) {
    listeners.add(listener);
  }

  @Override
  public void removeConnectionEventListener(ConnectionEventListener listener) {
    listeners.remove(listener);
  }

  @Override
  public void addStatementEventListener(StatementEventListener listener) {
    database.addStatementEventListener(listener);
  }

  @Override
  public void removeStatementEventListener(StatementEventListener listener) {
    database.removeStatementEventListener(listener);
  }
}
