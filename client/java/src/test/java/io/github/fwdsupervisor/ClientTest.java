package io.github.fwdsupervisor;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.function.Executable;

/** What the tests share. Each class registers a real supervisor, and each test must leave it with no lock or transaction. */
abstract class ClientTest {
  interface Action {
    void run() throws Exception;
  }

  final Supervisor supervisor = Supervisor.connect();

  @AfterEach
  void nothingIsLeft() throws Exception {
    try (supervisor) {
      assertEquals("[]", admin("lock/list", "{}").path("locks").toString());
      assertEquals(List.of(), transactions());
    }
  }

  JsonNode admin(String op, String json) {
    return supervisor.link.connection().call(op, Json.parseValue(json.replace('\'', '"')).deepCopy());
  }

  /** The modes in which the supervisor has key held. */
  String held(String key) {
    return String.join(",", admin("lock/status", "{'key':'" + key + "'}").path("holders").findValuesAsText("mode"));
  }

  void awaitWaiter(String key) throws Exception {
    eventually(() -> !admin("lock/status", "{'key':'" + key + "'}").path("waiters").isEmpty());
  }

  /** The states of all transactions. */
  List<String> transactions() {
    return admin("tx/list", "{}").findValuesAsText("state");
  }

  static void fails(Code code, Executable action) {
    SupervisorException e = assertThrows(SupervisorException.class, action);
    assertEquals(code, e.code(), e::getMessage);
  }

  /** The warnings that the client logs during an action. */
  static List<String> warningsOf(Action action) throws Exception {
    List<String> warnings = new CopyOnWriteArrayList<>();
    Logger log = Logger.getLogger(Supervisor.class.getPackageName());
    log.setFilter(record -> !warnings.add(record.getMessage()));
    try {
      action.run();
    } finally {
      log.setFilter(null);
    }
    return warnings;
  }

  static void eventually(Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + 30_000_000_000L;
    while (!condition.call()) {
      if (System.nanoTime() - deadline > 0) {
        throw new AssertionError("gave up waiting");
      }
      Thread.sleep(5);
    }
  }

  /** An action on a thread of its own. */
  static final class Task extends FutureTask<Void> {
    final Thread thread = new Thread(this);

    Task(Action action) {
      super(() -> {
        action.run();
        return null;
      });
      thread.start();
    }
  }
}
