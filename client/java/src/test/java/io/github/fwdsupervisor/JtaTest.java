package io.github.fwdsupervisor;

import static io.github.fwdsupervisor.Database.count;
import static io.github.fwdsupervisor.Database.insert;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import bitronix.tm.BitronixTransactionManager;
import bitronix.tm.TransactionManagerServices;
import bitronix.tm.jndi.BitronixInitialContextFactory;
import bitronix.tm.resource.jdbc.PoolingDataSource;
import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import javax.naming.Context;
import javax.sql.DataSource;
import javax.sql.XAConnection;
import javax.transaction.RollbackException;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.postgresql.xa.PGXADataSource;

/** The XA binding under a real transaction manager, Bitronix, and with a real PostgreSQL. */
@EnabledIfEnvironmentVariable(named = "JDBC_URL", matches = ".+")
@SuppressWarnings("try")
class JtaTest extends ClientTest {
  @RegisterExtension
  static final SupervisorExtension SERVER = new SupervisorExtension();

  private static final String URL = Database.URL;
  /** Each call that reached the database, with the state that the record had throughout. */
  private static final List<String> CALLS = new CopyOnWriteArrayList<>();
  /** An error that the database's next commit gives in place of committing. */
  private static volatile int commitError;

  private static BitronixTransactionManager manager;
  private static Supervisor app;
  private static DataSource orders;
  private static DataSource stock;

  public static final class Source extends PGXADataSource {
    private static final long serialVersionUID = 1;

    @Override
    public XAConnection getXAConnection(String user, String password) throws SQLException {
      XAConnection connection = super.getXAConnection(user, password);
      connection = watched(connection);
      return app.track(getApplicationName(), connection);
    }
  }

  @BeforeAll
  static void start() {
    TransactionManagerServices.getConfiguration().setJournal("null").setDisableJmx(true);
    manager = TransactionManagerServices.getTransactionManager();
    app = Supervisor.builder().joinTransactionsOf(manager).connect();
    orders = pool("orders");
    stock = pool("stock");
  }

  @AfterAll
  static void stop() {
    manager.shutdown();
    app.close();
  }

  @BeforeEach
  void empty() throws SQLException {
    CALLS.clear();
    Database.empty();
  }

  @Test
  void aLockFromBeforeTheFirstConnectionLastsToTheEnd() throws Exception {
    manager.begin();
    try (RecordLock lock = app.session().lock("a")) {
      insert(orders, 1);
    }
    assertEquals("exclusive", held("a"));
    manager.commit();
    assertEquals(List.of("commit in-doubt one-phase"), CALLS);
    assertEquals(1, rows());

    manager.begin();
    app.session().lock("a").close();
    insert(orders, 2);
    admin("lock/force-release", "{'key':'a'}");
    assertThrows(RollbackException.class, manager::commit);
    assertEquals(1, rows());
  }

  @Test
  void aContainersTransactionIsFoundInJndi() throws Exception {
    System.setProperty(Context.INITIAL_CONTEXT_FACTORY, BitronixInitialContextFactory.class.getName());
    try (Supervisor joining = Supervisor.builder().joinTransactions(true).connect()) {
      manager.begin();
      joining.session().lock("a").close();
      List<String> warnings = warningsOf(() -> supervisor.session().lock("b").close());
      assertEquals(List.of("exclusive", "", 1), List.of(held("a"), held("b"), warnings.size()));
      manager.rollback();
    } finally {
      System.clearProperty(Context.INITIAL_CONTEXT_FACTORY);
    }
  }

  @Test
  void recoverySettlesAOnePhaseCommitOnlyOnceItHasEnded() throws Exception {
    String id = new BranchId("other", 1, "AQ==", "").toString();
    XAResource resource = connect("other").getXAResource();
    try (Connection dying = Database.connect()) {
      dying.setAutoCommit(false);
      admin("tx/begin", "{'session':'" + supervisor.session().id() + "','id':'" + id + "'}");
      admin("tx/prepare", "{'tx':'" + id + "','one_phase':" + OnePhase.mark(dying) + "}");
      eventually(() -> !OnePhase.overdue(supervisor.link.transactions()).isEmpty());
      assertEquals(0, resource.recover(XAResource.TMSTARTRSCAN).length);
      assertEquals(List.of("in-doubt"), transactions());
      dying.commit();
    }
    assertEquals(0, resource.recover(XAResource.TMSTARTRSCAN).length);
  }

  @Test
  void theRecordIsInDoubtWhileAnyBranchIsPrepared() throws Exception {
    manager.begin();
    insert(orders, 1);
    app.session().lock("a").close();
    insert(stock, 2);
    assertEquals(List.of(List.of("active"), "exclusive"), List.of(transactions(), held("a")));
    manager.commit();
    assertEquals(List.of("prepare in-doubt", "prepare in-doubt", "commit in-doubt", "commit in-doubt"), CALLS);
    assertEquals(2, rows());
  }

  @Test
  void aOnePhaseCommitIsCoveredToo() throws Exception {
    manager.begin();
    insert(orders, 1);
    manager.commit();
    assertEquals(List.of("commit in-doubt one-phase"), CALLS);
    assertEquals(1, rows());
  }

  @Test
  void aLostLockRollsTheDatabasesBack() throws Exception {
    for (List<DataSource> sources : List.of(List.of(orders), List.of(orders, stock))) {
      manager.begin();
      for (DataSource source : sources) {
        insert(source, sources.indexOf(source));
      }
      app.session().lock("a");
      admin("lock/force-release", "{'key':'a'}");
      assertThrows(Exception.class, manager::commit);
      assertEquals(List.of(0, List.of()), List.of(rows(), transactions()));
    }
  }

  @Test
  void aDatabaseThatVotesNoLeavesNoRecord() throws Exception {
    manager.begin();
    insert(orders, 1);
    insert(stock, 2);
    insert(stock, 2); // The constraint is deferred.
    assertThrows(RollbackException.class, manager::commit);
    assertEquals(0, rows());
  }

  @Test
  void aSuspendedTransactionKeepsItsOwnLocks() throws Exception {
    manager.begin();
    insert(orders, 1);
    Session session = app.session();
    session.lock("outer");
    javax.transaction.Transaction outer = manager.suspend();
    manager.begin();
    insert(stock, 2);
    app.session().lock("inner");
    manager.commit();
    assertEquals(List.of("exclusive", "", session), List.of(held("outer"), held("inner"), app.session()));
    manager.resume(outer);
    manager.rollback();
    assertEquals(1, rows());
  }

  @Test
  void aFailedCommitIsLeftToRecovery() throws Exception {
    XAResource resource = failCommit(XAException.XAER_RMFAIL);
    assertEquals(List.of("in-doubt"), transactions());
    Xid[] found = resource.recover(XAResource.TMSTARTRSCAN);
    assertEquals(1, found.length);
    resource.commit(found[0], false);
    assertEquals(0, rows());
  }

  @Test
  void aHeuristicOutcomeStaysUntilForgotten() throws Exception {
    XAResource resource = failCommit(XAException.XA_HEURRB);
    assertEquals(List.of("heuristic"), transactions());
    Xid xid = resource.recover(XAResource.TMSTARTRSCAN)[0];
    count("ROLLBACK PREPARED '" + BranchId.of("", xid).toString().substring("xa::".length()) + "'");
    resource.forget(xid);
  }

  @Test
  void recoveryEndsARecordThatTheDatabaseNeverPrepared() throws Exception {
    String id = new BranchId("other", -7, "AQ==", "").toString();
    admin("tx/begin", "{'session':'" + supervisor.session().id() + "','id':'" + id + "'}");
    admin("tx/prepare", "{'tx':'" + id + "'}");
    assertEquals(0, connect("another").getXAResource().recover(XAResource.TMSTARTRSCAN).length);
    XAResource resource = connect("other").getXAResource();
    resource.rollback(resource.recover(XAResource.TMSTARTRSCAN)[0]);
  }

  @Test
  void aDrainRefusesNewBranches() throws Exception {
    XAResource resource = connect("other").getXAResource();
    admin("drain", "{}");
    XAException e = assertThrows(XAException.class, () -> resource.start(new BranchId("", 1, "AQ==", "AQ=="), XAResource.TMNOFLAGS));
    assertEquals(Code.SUSPENDED, ((SupervisorException) e.getCause()).code());
    admin("resume", "{}");
  }

  private static XAResource failCommit(int error) throws Exception {
    XAResource resource = connect("other").getXAResource();
    Xid xid = new BranchId("", 1, "AQ==", "AQ==");
    resource.start(xid, XAResource.TMNOFLAGS);
    resource.end(xid, XAResource.TMSUCCESS);
    resource.prepare(xid);
    commitError = error;
    assertEquals(error, assertThrows(XAException.class, () -> resource.commit(xid, false)).errorCode);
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
    return app.link.transactions().stream()
        .map(row -> row.path("state").asText() + (row.has("one_phase") ? " one-phase" : ""))
        .collect(Collectors.joining(","));
  }

  private static int rows() throws SQLException {
    assertEquals(0, count("SELECT count(*) FROM pg_prepared_xacts"));
    return Database.rows();
  }
}
