package io.github.fwdsupervisor;

import java.sql.Connection;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/** The transactions of plain JDBC, which only the agent sees. A thread may have several. */
final class JdbcTransactions implements AppTransactions.Source {
  private final AppTransactions owner;
  private final Map<Connection, Enlistment> enlisted = Collections.synchronizedMap(new IdentityHashMap<>());

  JdbcTransactions(AppTransactions owner) {
    this.owner = owner;
  }

  @Override
  public boolean isActive() {
    return !owner.agent.localConnections().isEmpty();
  }

  @Override
  public List<Enlistment> enlist() {
    List<Enlistment> enlistments = new ArrayList<>();
    for (Connection connection : owner.agent.localConnections()) {
      enlistments.add(enlisted.containsKey(connection) ? enlisted.get(connection) : enlist(connection));
    }
    enlistments.removeIf(enlistment -> enlistment == null || enlistment.hasEnded()); // on another thread, just now
    return enlistments;
  }

  private Enlistment enlist(Connection connection) {
    Enlistment enlistment = new Enlistment(owner);
    enlisted.put(connection, enlistment);
    boolean open = owner.agent.enlist(connection, () -> enlistment.beforeCommit(List.of(connection)), committed -> {
      enlisted.remove(connection, enlistment);
      enlistment.afterEnd(committed);
    });
    if (!open) {
      enlisted.remove(connection, enlistment);
    }
    return open ? enlistment : null;
  }
}
