package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** Runs the public methods of the named class as tests, under a real supervisor. e2e/java_test.go starts it. */
class Scenarios {
  interface Action {
    void run() throws Exception;
  }

  final Supervisor supervisor = Supervisor.connect();

  public static void main(String[] args) throws Exception {
    Class<?> suite = Class.forName("io.github.fwdsupervisor." + args[0]);
    Method[] methods = suite.getDeclaredMethods();
    Arrays.sort(methods, Comparator.comparing(Method::getName));
    for (Method method : methods) {
      if (Modifier.isPublic(method.getModifiers())) {
        Scenarios scenarios = (Scenarios) suite.getDeclaredConstructor().newInstance();
        try {
          method.invoke(scenarios);
          equal(0, scenarios.admin("lock/list", "{}").path("total").asInt());
          equal(List.of(), scenarios.transactions());
        } catch (Exception | AssertionError e) {
          System.out.println("FAIL " + method.getName());
          e.printStackTrace();
          System.exit(1);
        }
        scenarios.supervisor.close();
        System.out.println("ok " + method.getName());
      }
    }
    System.exit(0);
  }

  JsonNode admin(String op, String json) {
    return supervisor.call(op, Json.parseValue(json.replace('\'', '"')).deepCopy());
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

  static void equal(Object want, Object got) {
    if (!Objects.equals(want, got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }

  static <E extends Exception> E thrown(Class<E> type, Action action) {
    try {
      action.run();
    } catch (Exception e) {
      if (type.isInstance(e)) {
        return type.cast(e);
      }
      throw new AssertionError("want " + type, e);
    }
    throw new AssertionError("nothing was thrown, want " + type);
  }

  static void fails(Code code, Action action) {
    SupervisorException e = thrown(SupervisorException.class, action);
    if (e.code() != code) {
      throw new AssertionError("got " + e.code() + ", want " + code, e);
    }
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
