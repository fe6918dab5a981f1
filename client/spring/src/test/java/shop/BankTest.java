package shop;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.SupervisorException;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.test.context.TestPropertySource;
import org.springframework.test.util.ReflectionTestUtils;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** The manual's app, with JPA on the PostgreSQL at JDBC_URL. */
@EnabledIfEnvironmentVariable(named = "JDBC_URL", matches = ".+")
@TestPropertySource(properties = {"spring.datasource.url=${JDBC_URL}", "spring.jpa.hibernate.ddl-auto=create", "logging.level.root=warn"})
@Timeout(120)
@SpringBootTest
@SuppressWarnings({"rawtypes", "unchecked"}) // LockRegistry is generic only under Spring Boot 4
class BankTest {
  @RegisterExtension
  static final SupervisorExtension SUPERVISOR = new SupervisorExtension();

  @Autowired Bank bank;
  @Autowired Supervisor supervisor;
  @Autowired JdbcTemplate sql;
  @Autowired TransactionTemplate transactions;
  @Autowired LockRegistry registry;
  /** Its type differs between Spring Boot 3 and 4. */
  @Autowired @Qualifier("fwdsupervisorHealthIndicator") Object indicator;

  @BeforeEach
  void openAccounts() {
    sql.execute("DELETE FROM account; INSERT INTO account (id, balance) VALUES (1, 1000), (2, 1000)");
  }

  @Test
  void transfersSideBySideLoseNothing() throws Exception {
    ExecutorService tellers = Executors.newFixedThreadPool(6);
    Callable<Void> transfer = () -> {
      bank.transfer(1, 2, 3);
      return null;
    };
    for (Future<Void> done : tellers.invokeAll(Collections.nCopies(100, transfer))) {
      done.get();
    }
    tellers.shutdown();
    assertEquals(List.of(700, 1300), balances());
  }

  @Test
  void aLostLockRollsBack() {
    SupervisorException lost = assertThrows(SupervisorException.class, () -> transactions.executeWithoutResult(status -> {
      assertDoesNotThrow(() -> {
        bank.transfer(1, 2, 3);
        SUPERVISOR.command("locks", "release", "account/2");
      });
    }));
    assertEquals(SupervisorException.Code.LOCK_LOST, lost.code());
    assertEquals(List.of(1000, 1000), balances());
  }

  @Test
  void theCommitOfJpaIsMarkedAsOnePhase() {
    transactions.executeWithoutResult(status -> {
      assertDoesNotThrow(() -> bank.transfer(1, 2, 3));
      TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
        @Override
        public void beforeCommit(boolean readOnly) {
          assertTrue(assertDoesNotThrow(() -> SUPERVISOR.command("tx", "list", "--json")).contains("one_phase"));
        }
      });
    });
  }

  @Test
  void theRegistrysLocksAreTheSupervisors() throws Exception {
    registry.executeLocked("report", () -> assertTrue(SUPERVISOR.command("locks").contains("report")));
    assertFalse(SUPERVISOR.command("locks").contains("report"));
  }

  @Test
  void healthFollowsADrain() throws Exception {
    assertEquals("UP", health());
    SUPERVISOR.command("drain");
    assertEquals("OUT_OF_SERVICE", health());
    SUPERVISOR.command("resume");
    assertEquals("UP", health());
  }

  private String health() {
    supervisor.isReady(); // Its reply comes after the earlier events.
    Object health = ReflectionTestUtils.invokeMethod(indicator, "health");
    return ReflectionTestUtils.invokeGetterMethod(health, "status").toString();
  }

  private List<Integer> balances() {
    return sql.queryForList("SELECT balance FROM account ORDER BY id", Integer.class);
  }
}
