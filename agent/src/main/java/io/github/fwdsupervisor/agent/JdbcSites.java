package io.github.fwdsupervisor.agent;

import java.lang.ref.WeakReference;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;

/**
 * JDBC, of any driver. Pools and containers wrap a driver's objects, so a call passes through several sites: the outermost
 * admits it, and the innermost knows the connection that has the transaction.
 */
final class JdbcSites {
  /** SQL's class for an operator's intervention. Pools do not take it for a broken connection. */
  private static final String SQL_STATE = "57000";
  private static final long CLOSE_DELAY = Duration.ofSeconds(5).toNanos();
  private static final int LONGEST_CONTROL_STATEMENT = 100;
  private static final Pattern BEGIN =
      Pattern.compile("(?i)\\s*(begin|start\\s+transaction)(\\s+(deferred|immediate|exclusive))?(\\s+(work|tran|transaction))?"
          + "(\\s+(isolation|read|with)\\b[\\w\\s,]*)?[\\s;]*");
  private static final Pattern END = Pattern.compile("(?i)\\s*(commit|rollback|end|abort)(\\s+(work|tran|transaction))?[\\s;]*");
  private static final Pattern COMMIT = Pattern.compile("(?i)\\s*(commit|end)\\b.*", Pattern.DOTALL);
  /** In these a pool sets up or tests a connection, which is no work of the app. */
  private static final Map<String, List<String>> POOL_UPKEEP = Map.of(
      "com.mchange.v2.c3p0.impl.DefaultConnectionTester", List.of("activeCheckConnection"),
      "com.zaxxer.hikari.pool.PoolBase", List.of("isConnectionAlive", "isConnectionDead", "setupConnection"),
      "org.apache.commons.dbcp2.PoolableConnectionFactory", List.of("initializeConnection", "validateConnection"),
      "org.apache.tomcat.dbcp.dbcp2.PoolableConnectionFactory", List.of("initializeConnection", "validateConnection"),
      "org.apache.tomcat.jdbc.pool.PooledConnection", List.of("validate"),
      "org.jboss.jca.adapters.jdbc.BaseWrapperManagedConnectionFactory", List.of("isValidConnection"));

  private final Ledger ledger;
  private final Map<Key, LocalTransaction> transactions = new ConcurrentHashMap<>();
  /** The SQL of prepared statements that begin or end a transaction. Null until there is one. */
  private volatile Map<Object, Object> preparedControls;

  /** It is weak, so that the driver can still close a connection that the app has lost. */
  private static final class Key extends WeakReference<Connection> {
    private final int hash;

    Key(Connection connection) {
      super(connection);
      hash = System.identityHashCode(connection);
    }

    @Override
    public int hashCode() {
      return hash;
    }

    @Override
    public boolean equals(Object other) {
      return this == other || other instanceof Key key && key.get() != null && key.get() == get();
    }
  }

  /** One layer's call of a statement. */
  final class Execution implements Site.Exit {
    private final Caller caller;
    private final Execution outer;
    private final Statement statement;
    private final Object sql;
    /** Counts the statement itself, unless other work covers it. */
    private final Work work;
    /** The JTA transaction that it is part of, or null. */
    private final Work jta;
    private boolean wrapsAnother;
    private boolean leftOpen;

    Execution(Caller caller, Statement statement, Object sql, Work work, Work jta) {
      this.caller = caller;
      this.outer = caller.execution;
      this.statement = statement;
      this.sql = sql;
      this.work = work;
      this.jta = jta;
    }

    @Override
    public void run(Object result, Throwable thrown) {
      try {
        if (!wrapsAnother && jta != null) {
          noteUse(jta, statement.getConnection());
        } else if (!wrapsAnother) {
          leftOpen = follow(statement.getConnection(), sql, thrown == null);
        }
      } catch (SQLException e) {
        leftOpen = false; // it is closed
      } finally {
        caller.execution = outer;
        if (outer != null) {
          outer.leftOpen |= leftOpen;
        } else if (work != null && leftOpen) {
          ledger.drop(work); // its transaction is counted from here on
        } else if (work != null) {
          ledger.end(work);
        }
      }
    }
  }

  JdbcSites(Ledger ledger) {
    this.ledger = ledger;
  }

  List<Rule> rules() {
    List<String> connection = List.of("java.sql.Connection");
    List<String> marker = List.of("setAutoCommit");
    List<Rule> rules = new ArrayList<>(List.of(
        new Rule(List.of("java.sql.Statement"), List.of("executeQuery", "executeUpdate", "executeBatch"),
            List.of("execute", "executeQuery", "executeUpdate", "executeLargeUpdate", "executeBatch", "executeLargeBatch"), this::execute),
        new Rule(connection, marker, List.of("commit/0"), (self, arguments) -> commit((Connection) self)),
        new Rule(connection, marker, List.of("rollback/0"), (self, arguments) -> endAtExit((Connection) self, false)),
        new Rule(connection, marker, List.of("setAutoCommit/1"),
            (self, arguments) -> Boolean.TRUE.equals(arguments[0]) ? commit((Connection) self) : null),
        new Rule(connection, marker, List.of("close/0", "abort/1"), this::close),
        new Rule(connection, marker, List.of("prepareStatement"), this::prepare),
        new Rule(connection, marker, List.of("isValid/1"), JdbcSites::upkeep)));
    POOL_UPKEEP.forEach((type, methods) -> rules.add(new Rule(List.of(type), List.of(), methods, JdbcSites::upkeep)));
    return rules;
  }

  private Execution execute(Object self, Object[] arguments) throws Site.Refusal {
    Caller caller = Caller.current();
    Execution outer = caller.execution;
    boolean sameLayer = outer != null && outer.statement.getClass().getPackageName().equals(self.getClass().getPackageName());
    if (sameLayer || caller.inPoolUpkeep || !(self instanceof Statement statement)) {
      return null;
    }
    Object sql = arguments.length > 0 ? arguments[0] : preparedControls == null ? null : preparedControls.get(statement);
    Work jta = outer != null ? outer.jta : caller.isInJta() ? caller.transaction : null;
    if (jta == null && is(END, sql) && is(COMMIT, sql)) {
      beforeCommit(statement);
    }
    Work work = null;
    if (outer != null) {
      outer.wrapsAnother = true;
    } else if (caller.carried == 0 && jta == null) {
      work = ledger.begin(Kind.TRANSACTION, "JDBC");
      if (work == null) {
        throw new Site.Refusal(new SQLNonTransientException(Site.Refusal.MESSAGE, SQL_STATE));
      }
    }
    caller.execution = new Execution(caller, statement, sql, work, jta);
    return caller.execution;
  }

  private void beforeCommit(Statement commit) throws Site.Refusal {
    try {
      LocalTransaction open = transactions.get(new Key(commit.getConnection()));
      if (open != null) {
        beforeCommit(open);
      }
    } catch (SQLException e) {
      return; // it is closed, and says so itself
    }
  }

  private void beforeCommit(LocalTransaction open) throws Site.Refusal {
    SQLException veto = open.beforeCommit();
    if (veto != null) {
      end(open, false);
      throw new Site.Refusal(veto);
    }
  }

  private static void noteUse(Work jta, Connection connection) {
    for (Connection known : jta.connections) {
      if (known == connection) {
        return;
      }
    }
    if (connection != null) {
      List<Connection> used = new ArrayList<>(jta.connections);
      used.add(connection);
      jta.connections = used;
    }
  }

  private Site.Exit prepare(Object connection, Object[] arguments) {
    Object sql = arguments.length == 0 ? null : arguments[0];
    return is(BEGIN, sql) || is(END, sql) ? (statement, thrown) -> remember(statement, sql) : null;
  }

  private synchronized void remember(Object statement, Object sql) {
    if (preparedControls == null) {
      preparedControls = Collections.synchronizedMap(new WeakHashMap<>());
    }
    preparedControls.put(statement, sql);
  }

  /** Tells whether the statement that has run leaves a transaction open. */
  private boolean follow(Connection connection, Object sql, boolean succeeded) throws SQLException {
    if (connection == null) {
      return false;
    }
    if (is(END, sql)) {
      end(transactions.get(new Key(connection)), succeeded && is(COMMIT, sql));
      return false;
    }
    if (connection.getAutoCommit() && !(succeeded && is(BEGIN, sql))) {
      return false;
    }
    Key key = new Key(connection);
    LocalTransaction open = transactions.get(key);
    if (open == null) {
      open = begin(key);
    } else if (open.work.carrier != Caller.current()) {
      ledger.takeOver(open.work, 0);
    } else {
      return true;
    }
    open.usedBy(Caller.current());
    return true;
  }

  private LocalTransaction begin(Key key) {
    LocalTransaction begun = new LocalTransaction(key, ledger.adopt(Kind.TRANSACTION, "JDBC"));
    begun.work.isOver = () -> isClosed(key.get()) && transactions.remove(key, begun) && begun.endUnseen();
    LocalTransaction other = transactions.putIfAbsent(key, begun);
    if (other != null) {
      ledger.drop(begun.work); // two threads share the connection
    }
    return other == null ? begun : other;
  }

  private static boolean is(Pattern control, Object sql) {
    return sql instanceof String text && text.length() < LONGEST_CONTROL_STATEMENT && control.matcher(text).matches();
  }

  private static boolean isClosed(Connection connection) throws SQLException {
    return connection == null || connection.isClosed();
  }

  private Site.Exit commit(Connection connection) throws Site.Refusal {
    LocalTransaction open = transactions.isEmpty() ? null : transactions.get(new Key(connection));
    if (open != null) {
      beforeCommit(open);
    }
    return endAtExit(connection, true);
  }

  private Site.Exit endAtExit(Connection connection, boolean commits) {
    LocalTransaction open = transactions.isEmpty() ? null : transactions.get(new Key(connection));
    return open == null ? null : (result, thrown) -> end(open, commits && thrown == null);
  }

  private void end(LocalTransaction open, boolean committed) {
    if (open != null && transactions.remove(open.connection, open)) {
      try {
        open.end(committed); // A drain waits for this too.
      } finally {
        ledger.end(open.work);
      }
    }
  }

  private Site.Exit close(Object self, Object[] arguments) {
    if (transactions.isEmpty()) {
      return null;
    }
    Connection connection = (Connection) self;
    LocalTransaction open = transactions.get(new Key(connection));
    if (open == null) {
      // A pool may take its connection back with neither commit nor rollback.
      Connection[] wrapped = {connection};
      Faults.holds(() -> Caller.current().carried > 0 && (wrapped[0] = connection.unwrap(Connection.class)) != null);
      LocalTransaction own = transactions.get(new Key(wrapped[0]));
      return own != null && own.work.carrier == Caller.current() ? endAtExit(wrapped[0], false) : null;
    }
    Caller carrier = open.work.carrier;
    if (ledger.mode() == Mode.STOPPING && carrier != null && carrier != Caller.current() && carrier.thread.isAlive()) {
      try {
        ledger.awaitEnd(open.work, CLOSE_DELAY); // shutdown code is closing the pool under another thread
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }
    return endAtExit(connection, false);
  }

  private static Site.Exit upkeep(Object self, Object[] arguments) {
    Caller caller = Caller.current();
    if (caller.inPoolUpkeep) {
      return null;
    }
    caller.inPoolUpkeep = true;
    return (result, thrown) -> caller.inPoolUpkeep = false;
  }
}
