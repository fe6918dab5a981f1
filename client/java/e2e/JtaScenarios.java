package io.github.fwdsupervisor;

import bitronix.tm.BitronixTransactionManager;
import bitronix.tm.TransactionManagerServices;
import bitronix.tm.resource.jdbc.PoolingDataSource;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.sql.DataSource;
import javax.sql.XAConnection;
import javax.transaction.RollbackException;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.postgresql.xa.PGXADataSource;

/** The XA binding under a real transaction manager, Bitronix, and with a real PostgreSQL. */
final class JtaScenarios extends Scenarios {
  private static final String URL = System.getenv("JDBC_URL");
  private static final Supervisor APP = Supervisor.connect();
  /** Each call that reached the database, with the state that the record had throughout. */
  private static final List<String> CALLS = new CopyOnWriteArrayList<>();
  /** An error that the database's next commit gives in place of committing. */
  private static volatile int commitError;

  private static final DataSource ORDERS = pool("orders");
  private static final DataSource STOCK = pool("stock");
  private static final BitronixTransactionManager MANAGER = TransactionManagerServices.getTransactionManager();

  public static final class Source extends PGXADataSource {
    private static final long serialVersionUID = 1;

    @Override
    public XAConnection getXAConnection(String user, String password) throws SQLException {
      return APP.track(getApplicationName(), watched(super.getXAConnection(user, password)));
    }
  }

  JtaScenarios() throws SQLException {
    CALLS.clear();
    count("WITH gone AS (DELETE FROM items) SELECT 0");
  }

  public void theRecordIsInDoubtWhileAnyBranchIsPrepared() throws Exception {
    MANAGER.begin();
    insert(ORDERS, 1);
    APP.session().lock("a").close();
    insert(STOCK, 2);
    equal(List.of(List.of("active"), "exclusive"), List.of(transactions(), held("a")));
    MANAGER.commit();
    equal(List.of("prepare in-doubt", "prepare in-doubt", "commit in-doubt", "commit in-doubt"), CALLS);
    equal(2, rows());
  }

  public void aOnePhaseCommitIsCoveredToo() throws Exception {
    MANAGER.begin();
    insert(ORDERS, 1);
    MANAGER.commit();
    equal(List.of("commit in-doubt"), CALLS);
    equal(1, rows());
  }

  public void aLostLockRollsTheDatabasesBack() throws Exception {
    for (List<DataSource> sources : List.of(List.of(ORDERS), List.of(ORDERS, STOCK))) {
      MANAGER.begin();
      for (DataSource source : sources) {
        insert(source, sources.indexOf(source));
      }
      APP.session().lock("a");
      admin("lock/force-release", "{'key':'a'}");
      thrown(Exception.class, MANAGER::commit);
      equal(List.of(0, List.of()), List.of(rows(), transactions()));
    }
  }

  public void aDatabaseThatVotesNoLeavesNoRecord() throws Exception {
    MANAGER.begin();
    insert(ORDERS, 1);
    insert(STOCK, 2);
    insert(STOCK, 2); // The constraint is deferred.
    thrown(RollbackException.class, MANAGER::commit);
    equal(0, rows());
  }

  public void aSuspendedTransactionKeepsItsOwnLocks() throws Exception {
    MANAGER.begin();
    insert(ORDERS, 1);
    Session session = APP.session();
    session.lock("outer");
    javax.transaction.Transaction outer = MANAGER.suspend();
    MANAGER.begin();
    insert(STOCK, 2);
    APP.session().lock("inner");
    MANAGER.commit();
    equal(List.of("exclusive", "", session), List.of(held("outer"), held("inner"), APP.session()));
    MANAGER.resume(outer);
    MANAGER.rollback();
    equal(1, rows());
  }

  public void aFailedCommitIsLeftToRecovery() throws Exception {
    XAResource resource = failCommit(XAException.XAER_RMFAIL);
    equal(List.of("in-doubt"), transactions());
    Xid[] found = resource.recover(XAResource.TMSTARTRSCAN);
    equal(1, found.length);
    resource.commit(found[0], false);
    equal(0, rows());
  }

  public void aHeuristicOutcomeStaysUntilForgotten() throws Exception {
    XAResource resource = failCommit(XAException.XA_HEURRB);
    equal(List.of("heuristic"), transactions());
    Xid xid = resource.recover(XAResource.TMSTARTRSCAN)[0];
    count("ROLLBACK PREPARED '" + BranchId.of("", xid).toString().substring("xa::".length()) + "'");
    resource.forget(xid);
  }

  public void recoveryEndsARecordThatTheDatabaseNeverPrepared() throws Exception {
    String id = new BranchId("other", -7, "AQ==", "").toString();
    admin("tx/begin", "{'session':'" + supervisor.session().id() + "','id':'" + id + "'}");
    admin("tx/prepare", "{'tx':'" + id + "'}");
    equal(0, connect("another").getXAResource().recover(XAResource.TMSTARTRSCAN).length);
    XAResource resource = connect("other").getXAResource();
    resource.rollback(resource.recover(XAResource.TMSTARTRSCAN)[0]);
  }

  public void aDrainRefusesNewBranches() throws Exception {
    XAResource resource = connect("other").getXAResource();
    admin("drain", "{}");
    XAException e = thrown(XAException.class, () -> resource.start(new BranchId("", 1, "AQ==", "AQ=="), XAResource.TMNOFLAGS));
    equal(Code.SUSPENDED, ((SupervisorException) e.getCause()).code());
    admin("resume", "{}");
  }

  private static XAResource failCommit(int error) throws Exception {
    XAResource resource = connect("other").getXAResource();
    Xid xid = new BranchId("", 1, "AQ==", "AQ==");
    resource.start(xid, XAResource.TMNOFLAGS);
    resource.end(xid, XAResource.TMSUCCESS);
    resource.prepare(xid);
    commitError = error;
    equal(error, thrown(XAException.class, () -> resource.commit(xid, false)).errorCode);
    commitError = 0;
    return resource;
  }

  private static XAConnection connect(String name) throws SQLException {
    Source source = new Source();
    source.setUrl(URL);
    source.setApplicationName(name);
    return source.getXAConnection();
  }

  private static DataSource pool(String name) {
    PoolingDataSource pool = new PoolingDataSource();
    pool.setUniqueName(name);
    pool.setClassName(Source.class.getName());
    pool.setMaxPoolSize(2);
    pool.getDriverProperties().setProperty("url", URL + "&ApplicationName=" + name);
    pool.init();
    return pool;
  }

  private static XAConnection watched(XAConnection connection) {
    Class<?>[] types = {XAConnection.class, XAResource.class};
    return (XAConnection) Proxy.newProxyInstance(Source.class.getClassLoader(), types, (proxy, method, args) -> {
      String call = method.getName();
      if (call.equals("getXAResource")) {
        return proxy;
      } else if (call.equals("isSameRM")) {
        return proxy == args[0];
      } else if (call.equals("forget")) {
        return null; // PostgreSQL has no heuristics of its own.
      } else if (call.equals("commit") && commitError != 0) {
        throw new XAException(commitError);
      }
      boolean noted = Set.of("prepare", "commit").contains(call);
      String before = noted ? states() : "";
      try {
        return method.invoke(connection, args);
      } catch (InvocationTargetException e) {
        throw e.getCause();
      } finally {
        if (noted) {
          CALLS.add(call + " " + (states().equals(before) ? before : "changed"));
        }
      }
    });
  }

  private static String states() {
    return String.join(",", APP.call("tx/list", Json.object()).findValuesAsText("state"));
  }

  private static void insert(DataSource source, int id) throws SQLException {
    try (Connection connection = source.getConnection(); Statement statement = connection.createStatement()) {
      statement.execute("INSERT INTO items VALUES (" + id + ")");
    }
  }

  private static int rows() throws SQLException {
    equal(0, count("SELECT count(*) FROM pg_prepared_xacts"));
    return count("SELECT count(*) FROM items");
  }

  private static int count(String sql) throws SQLException {
    try (Connection connection = DriverManager.getConnection(URL); Statement statement = connection.createStatement()) {
      ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
      return rows != null && rows.next() ? rows.getInt(1) : 0;
    }
  }
}
