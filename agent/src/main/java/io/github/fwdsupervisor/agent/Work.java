package io.github.fwdsupervisor.agent;

import java.sql.Connection;
import java.util.List;
import java.util.concurrent.Callable;

/** One thing that a stop would lose. The ledger changes it, under its lock. */
final class Work {
  final long id;
  final Kind kind;
  final long since = System.nanoTime();
  /** 0, or for work that was let through in a drain, one more than that of the work that waited for it. */
  final int generation;
  private final Object name;

  /** The thread that has it in hand, or null. */
  volatile Caller carrier;
  /** Tells whether it has ended where no site saw that. Asked now and then, on the agent's own thread. */
  volatile Callable<Boolean> isOver;
  /** A transaction that has been suspended may go on in a later request. */
  volatile boolean wasSuspended;
  /** Of a JTA transaction: its Transaction, if the manager has named it, and the drivers' connections that it has used. */
  volatile Object jta;
  volatile List<Connection> connections = List.of();
  /** How many must still call {@link Ledger#end}. */
  int holds = 1;
  /** Set once a stop has given up on it. */
  boolean abandoned;
  /** What it was called when an administrator gave up on it, or null. */
  volatile String cancelledAs;
  Work older;
  Work newer;

  Work(long id, Kind kind, Object name, int generation) {
    this.id = id;
    this.kind = kind;
    this.name = name;
    this.generation = generation;
  }

  /** Names the job and the thread, and nothing that the app's users wrote. */
  String describe() {
    if (cancelledAs != null) {
      return cancelledAs;
    }
    Caller by = carrier;
    String where = by == null ? "on no thread" : "on thread " + by.name();
    return name == null ? where : name + " " + where;
  }
}
