package io.github.fwdsupervisor;

import java.lang.reflect.Method;
import java.sql.Connection;
import java.util.List;
import java.util.function.Consumer;

/** What the Java agent knows of the calling thread. Its class ThreadTransactions describes each method. */
final class AgentLink {
  private final Object agent;
  private final Method jtaTransaction;
  private final Method jtaConnections;
  private final Method localConnections;
  private final Method enlist;
  private final Method atNextTransaction;

  private AgentLink(Object agent) {
    this.agent = agent;
    jtaTransaction = Reflection.method(agent.getClass(), "jtaTransaction");
    jtaConnections = Reflection.method(agent.getClass(), "jtaConnections");
    localConnections = Reflection.method(agent.getClass(), "localConnections");
    enlist = Reflection.method(agent.getClass(), "enlist");
    atNextTransaction = Reflection.method(agent.getClass(), "atNextTransaction");
  }

  /** Returns null if this JVM has no agent. */
  static AgentLink find() {
    try {
      Object agent = Class.forName("java.lang.FwdSupervisorBridge").getField("transactions").get(null);
      return agent == null ? null : new AgentLink(agent);
    } catch (ReflectiveOperationException e) {
      return null;
    }
  }

  Object jtaTransaction() {
    return Reflection.call(jtaTransaction, agent);
  }

  List<Connection> jtaConnections() {
    return connections(jtaConnections);
  }

  List<Connection> localConnections() {
    return connections(localConnections);
  }

  boolean enlist(Connection connection, Runnable beforeCommit, Consumer<Boolean> afterEnd) {
    return (Boolean) Reflection.call(enlist, agent, connection, beforeCommit, afterEnd);
  }

  Runnable atNextTransaction(Runnable task) {
    return (Runnable) Reflection.call(atNextTransaction, agent, task);
  }

  private List<Connection> connections(Method method) {
    return List.of((Connection[]) Reflection.call(method, agent));
  }
}
