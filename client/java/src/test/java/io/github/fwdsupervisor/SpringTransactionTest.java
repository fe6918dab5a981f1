package io.github.fwdsupervisor;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.locks.Lock;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionSystemException;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.ReflectionUtils;

/** Locks in Spring's transactions, on a real PostgreSQL. */
@EnabledIfEnvironmentVariable(named = "JDBC_URL", matches = ".+")
@SuppressWarnings("try")
class SpringTransactionTest extends ClientTest {
  @RegisterExtension
  static final SupervisorExtension SERVER = new SupervisorExtension();

  private final DataSource source = new DriverManagerDataSource(Database.URL);
  private final JdbcTemplate sql = new JdbcTemplate(source);
  private final TransactionTemplate template = new TransactionTemplate(new DataSourceTransactionManager(source));
  private final Supervisor app = Supervisor.builder().joinTransactions(true).connect();

  @BeforeEach
  void empty() throws SQLException {
    Database.empty();
  }

  /** The app's client is still open at the check, or it would free whatever it had left. */
  @AfterEach
  @Override
  void nothingIsLeft() throws Exception {
    try (app) {
      super.nothingIsLeft();
    }
  }

  @Test
  void aLockLastsUntilItIsClosedAndItsTransactionHasEnded() throws Exception {
    Lock kept = app.getLock("kept");
    RecordLock earlier = app.session().lock("earlier");
    inTransaction(() -> {
      kept.lock();
      earlier.close();
      insertUnder(app, "a", 1);
      try (Session other = app.openSession("other")) {
        other.lock("b");
      }
      assertEquals(List.of("exclusive", "exclusive", "exclusive"), List.of(held("a"), held("b"), held("earlier")));
    });
    assertEquals(List.of("", "", "", "exclusive"), List.of(held("a"), held("b"), held("earlier"), held("kept")));
    assertEquals(1, Database.rows());
    kept.unlock();
  }

  @Test
  void aLostLockRollsBackEvenIfTheNewsIsLate() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor relayed = Supervisor.builder().socket(relay.socket).joinTransactions(true).connect()) {
      relay.rewrite = request -> {
        if (request.contains("tx/begin")) {
          admin("lock/force-release", "{'key':'a'}");
        }
        return request;
      };
      fails(Code.LOCK_LOST, () -> inTransaction(() -> insertUnder(relayed, "a", 1)));
      relay.rewrite = request -> request;
      assertEquals(List.of("", List.of()), List.of(held("a"), transactions()));
      fails(Code.LOCK_LOST, () -> inTransaction(() -> {
        insertUnder(relayed, "a", 1);
        relayed.close();
      }));
    }
    assertEquals(0, Database.rows());
    eventually(() -> held("a").isEmpty());
  }

  @Test
  void nothingTakesALockDuringTheCommit() throws Exception {
    inTransaction(() -> {
      insertUnder(app, "a", 1);
      atCommit(() -> {
        fails(Code.CONFLICT, () -> admin("lock/force-release", "{'key':'a'}"));
        assertTrue(supervisor.link.transactions().get(0).has("one_phase"));
        insertUnder(app, "a", 2);
        insertUnder(app, "late", 3);
        assertEquals("exclusive", held("late"));
      });
    });
    assertEquals(3, Database.rows());
  }

  @Test
  void aRefusedCommitFreesItsLocksAtOnce() {
    assertThrows(TransactionSystemException.class, () -> inTransaction(() -> {
      insertUnder(app, "a", 1);
      insertUnder(app, "a", 1);
    }));
  }

  @Test
  void aCommitWhoseConnectionBrokeKeepsItsLocksUntilTheDatabaseHasAnswered() throws Exception {
    assertThrows(TransactionSystemException.class, () -> inTransaction(() -> {
      insertUnder(app, "a", 1);
      int backend = sql.queryForObject("SELECT pg_backend_pid()", Integer.class);
      atCommit(() -> Database.count("SELECT pg_terminate_backend(" + backend + ", 30000)::int"));
    }));
    assertEquals(List.of("exclusive", List.of("in-doubt")), List.of(held("a"), transactions()));
    try (Supervisor settling = Supervisor.builder().settleThrough(source).connect()) {
      settling.session().lock("a").close();
    }
    assertEquals(0, Database.rows());
  }

  @Test
  void aBrokenCommitThatNoDatabaseCanAnswerForWaitsForAPerson() throws Exception {
    TransactionTemplate outer = new TransactionTemplate(new DataSourceTransactionManager(new DriverManagerDataSource(Database.URL)));
    assertThrows(TransactionSystemException.class, () -> outer.executeWithoutResult(status -> inTransaction(() -> {
      insertUnder(app, "a", 1);
      int backend = sql.queryForObject("SELECT pg_backend_pid()", Integer.class);
      atCommit(() -> Database.count("SELECT pg_terminate_backend(" + backend + ", 30000)::int"));
    })));
    assertEquals(List.of("exclusive", List.of("in-doubt")), List.of(held("a"), transactions()));
    assertFalse(supervisor.link.transactions().get(0).has("one_phase"));
    admin("tx/rollback", "{'tx':'" + supervisor.link.transactions().get(0).path("id").asText() + "'}");
  }

  @Test
  void aLockAroundATransactionJoinsItByBeingTakenAgain() throws Exception {
    RecordLock around = app.session().lock("a");
    fails(Code.LOCK_LOST, () -> inTransaction(() -> {
      insertUnder(app, "a", 1);
      admin("lock/force-release", "{'key':'a'}");
    }));
    fails(Code.LOCK_LOST, around::close);
    assertEquals(0, Database.rows());
  }

  @Test
  void anInnerTransactionKeepsItsOwnLocksAndMayUseTheOuterOnes() throws Exception {
    template.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
    assertThrows(ArithmeticException.class, () -> inTransaction(() -> {
      insertUnder(app, "outer", 1);
      inTransaction(() -> {
        insertUnder(app, "outer", 2);
        insertUnder(app, "inner", 3);
      });
      insertUnder(app, "after", 4);
      assertEquals(List.of("exclusive", "", "exclusive"), List.of(held("outer"), held("inner"), held("after")));
      throw new ArithmeticException();
    }));
    assertEquals(2, Database.rows());
  }

  @Test
  void aPrefixLastsAsLongAsTheTransactionsBeneathIt() throws Exception {
    RecordLock prefix = app.session().lock(LockRequest.exclusivePrefix("item/"));
    inTransaction(() -> insertUnder(app, "item/1", 1));
    inTransaction(() -> {
      insertUnder(app, "item/2", 2);
      prefix.close();
      assertEquals("exclusive", held("item/3"));
    });
    assertEquals(2, Database.rows());
  }

  @Test
  void aDrainDoesNotFailACommit() throws Exception {
    inTransaction(() -> {
      insertUnder(app, "a", 1);
      admin("drain", "{}");
      atCommit(() -> assertEquals(List.of("in-doubt"), transactions()));
    });
    admin("resume", "{}");
    assertEquals(1, Database.rows());
  }

  @Test
  void aSupervisorThatKnowsNoMarksStillCoversTheCommit() throws Exception {
    Relay relay = new Relay().listen();
    relay.rewrite = request -> request.replace("one_phase", "unknown").replace("under_way", "unknown");
    try (Supervisor relayed = Supervisor.builder().socket(relay.socket).joinTransactions(true).connect()) {
      inTransaction(() -> {
        insertUnder(relayed, "a", 1);
        atCommit(() -> fails(Code.CONFLICT, () -> admin("lock/force-release", "{'key':'a'}")));
      });
      assertEquals(List.of("", 1), List.of(held("a"), Database.rows()));
    }
  }

  @Test
  void aProgramOfTheReleaseIsUnchangedAndWarnedOnce() throws Exception {
    assertEquals(List.of(), warningsOf(() -> insertUnder(supervisor, "a", 1)));
    List<String> warnings = warningsOf(() -> inTransaction(() -> {
      insertUnder(supervisor, "a", 2);
      insertUnder(supervisor, "a", 3);
      assertEquals("", held("a"));
    }));
    assertEquals(1, warnings.size());
    assertTrue(warnings.get(0).contains("joinTransactions"));
  }

  @Test
  void aTransactionOfTheClientThatEndsTooSoonIsWarnedOf() throws Exception {
    List<String> warnings = warningsOf(() -> inTransaction(() -> {
      try (Transaction tx = app.session().begin()) {
        insertUnder(app, "a", 1);
        tx.commit();
      }
    }));
    assertTrue(warnings.get(0).contains("Transaction.commit"));
  }

  private void insertUnder(Supervisor client, String key, int id) throws InterruptedException {
    try (RecordLock lock = client.session().lock(key)) {
      sql.update("INSERT INTO items VALUES (?)", id);
    }
  }

  private void inTransaction(Action action) {
    template.executeWithoutResult(status -> {
      try {
        action.run();
      } catch (Exception e) {
        ReflectionUtils.rethrowRuntimeException(e);
      }
    });
  }

  /** Runs an action after the client's own step before the commit, as JPA's flush does. */
  private static void atCommit(Action action) {
    TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
      @Override
      public void beforeCommit(boolean readOnly) {
        assertDoesNotThrow(action::run);
      }
    });
  }
}
