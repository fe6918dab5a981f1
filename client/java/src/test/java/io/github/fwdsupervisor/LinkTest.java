package io.github.fwdsupervisor;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

@SuppressWarnings("try")
class LinkTest extends ClientTest {
  private static final Duration TIME_LIMIT = Duration.ofSeconds(30);

  @RegisterExtension
  static final SupervisorExtension SERVER = new SupervisorExtension();

  private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

  @Test
  void mapsKeepValuesAndHeedGuards() throws Exception {
    SharedMap map = supervisor.map("m");
    assertEquals(Optional.empty(), map.get("k"));
    SharedMap.Entry first = map.ifVersion(0).put("k", "{\"n\":\n12345678901234567890.10, \"x\": \"\u00e9\"}");
    assertEquals("{\"n\":12345678901234567890.10,\"x\":\"\u00e9\"}", map.get("k").orElseThrow().json());
    assertEquals("{\"n\":12345678901234567890.10}", map.patch("k", "{\"x\":null}").json());
    fails(Code.CONFLICT, () -> map.ifVersion(first.version()).delete("k"));
    fails(Code.INVALID, () -> map.put("k", "1,\"map\":\"other\""));
    fails(Code.INVALID, () -> map.put("k", ""));
    fails(Code.TOO_LARGE, () -> map.put("k", '"' + "v".repeat(4 << 20) + '"'));
    String large = '"' + "v".repeat(500_000) + '"';
    assertEquals(large, map.put("k", large).json());

    RecordLock lock = supervisor.session().lock("a");
    assertEquals("null", map.guardedBy(lock).put("k", "null").json());
    admin("lock/force-release", "{'key':'a'}");
    fails(Code.LOCK_LOST, () -> map.guardedBy(lock).put("k", "2"));
    assertEquals(List.of(true, false), List.of(map.delete("k"), map.delete("k")));
  }

  @Test
  void connectingWaitsForAServer() throws Exception {
    Relay relay = new Relay();
    SupervisorException none = assertThrows(SupervisorException.class, () -> Supervisor.connect(relay.socket, Duration.ofMillis(100)));
    assertEquals(Code.UNAVAILABLE, none.code());
    assertTrue(none.getMessage().contains("fwdsupervisor run"), none::getMessage);
    Task connect = new Task(() -> {
      Supervisor late = Supervisor.connect(relay.socket, TIME_LIMIT);
      late.session().lock("a").close();
      late.close();
      fails(Code.UNAVAILABLE, late::session);
    });
    eventually(() -> connect.thread.getState() == Thread.State.TIMED_WAITING);
    relay.listen();
    connect.get();
  }

  @Test
  void aBrokenConnectionEndsOldSessionsOnly() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor relayed = Supervisor.connect(relay.socket, TIME_LIMIT)) {
      relayed.onLockLost(loss -> heard.add("lost " + loss.key()));
      Session old = relayed.session();
      RecordLock lock = old.lock("a");
      Transaction tx = old.begin();
      try (RecordLock obstacle = supervisor.session().lock("b")) {
        Task waiter = new Task(() -> fails(Code.UNAVAILABLE, () -> relayed.session().lock("b")));
        awaitWaiter("b");
        relay.cut();
        waiter.get();
      }
      assertEquals("lost a", heard.take());
      fails(Code.LOCK_LOST, tx::commit);
      fails(Code.LOCK_LOST, lock::close);
      fails(Code.UNAVAILABLE, () -> old.lock("a"));
      relayed.session().lock("a").close();
    }
  }

  @Test
  void listenersOutlastABrokenConnection() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor relayed = Supervisor.connect(relay.socket, TIME_LIMIT);
        Registration hook = relayed.onSuspend("queue", () -> heard.add("suspend"))) {
      relayed.onInvalidate("prices", listener(key -> heard.add("drop " + key)));
      supervisor.invalidate("prices", "own"); // A member does not hear itself, so another's is played in.
      relay.inject("{'method':'invalidate','params':{'cache':'rates','keys':['x']}}");
      relay.inject("{'method':'invalidate','params':{'cache':'prices','keys':['y']}}");
      assertEquals("drop y", heard.take());
      relay.cut();
      assertEquals("drop all", heard.take());
      eventually(() -> {
        admin("drain", "{}");
        admin("resume", "{}");
        return heard.contains("suspend");
      });
    }
  }

  @Test
  void stateAndReadinessFollowADrain() throws Exception {
    assertEquals(List.of(State.RUNNING, true), List.of(supervisor.state(), supervisor.isReady()));
    SERVER.command("drain");
    eventually(() -> supervisor.state() == State.SUSPENDED);
    assertFalse(supervisor.isReady());
    SERVER.command("resume");
    eventually(() -> supervisor.state() == State.RUNNING);
    assertEquals(List.of(State.PRE_SUSPEND, State.UNKNOWN), List.of(State.parse("pre-suspend"), State.parse("newer")));
  }

  @Test
  void aGrantWaitsForEarlierInvalidationsButNotForEver() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor relayed = Supervisor.connect(relay.socket, TIME_LIMIT)) {
      Thread holder = Thread.currentThread();
      CountDownLatch stuck = new CountDownLatch(1);
      relayed.onInvalidate("prices", listener(key -> {
        relayed.session().lock("inside").close();
        if (key.equals("stuck")) {
          stuck.await();
        }
        eventually(() -> key.equals("stuck") || Arrays.toString(holder.getStackTrace()).contains("awaitInvalidations"));
        heard.add(key);
      }));
      Session session = relayed.session();
      relay.inject("{'method':'invalidate','params':{'cache':'prices','keys':['y']}}");
      try (RecordLock lock = session.lock("y")) {
        assertEquals("y", heard.poll());
      }
      relay.inject("{'method':'invalidate','params':{'cache':'prices','keys':['stuck']}}");
      List<String> warnings = warningsOf(() -> {
        for (int round = 0; round < 500; round++) { // too many for a second each
          session.lock("y").close();
        }
      });
      assertTrue(warnings.get(0).contains("stale"));
      stuck.countDown();
      assertEquals("stuck", heard.take());
    }
  }

  private interface Dropping {
    void drop(String key) throws Exception;
  }

  private static CacheListener listener(Dropping cache) {
    return new CacheListener() {
      @Override
      public void invalidate(Set<String> keys) {
        keys.forEach(key -> assertDoesNotThrow(() -> cache.drop(key)));
      }

      @Override
      public void invalidateAll() {
        invalidate(Set.of("all"));
      }
    };
  }

  @Test
  void aSuspendListenerHoldsTheDrainAndMayCallTheClient() throws Exception {
    CountDownLatch finish = new CountDownLatch(1);
    try (Registration hook = supervisor.onSuspend("queue", new SuspendListener() {
      @Override
      public void suspend() throws InterruptedException {
        supervisor.session().lock("a").close();
        heard.add("suspend");
        finish.await();
      }

      @Override
      public void resume() {
        heard.add("resume");
      }
    })) {
      Task cutShort = new Task(() -> fails(Code.CONFLICT, () -> admin("drain", "{}")));
      assertEquals("suspend", heard.take());
      admin("resume", "{}");
      assertEquals("resume", heard.take());
      cutShort.get();

      Task drain = new Task(() -> assertEquals(0, admin("drain", "{}").path("exit_code").asInt()));
      assertEquals("suspend", heard.take());
      assertEquals("queue", admin("status", "{}").at("/waiting_for/hook").asText());
      finish.countDown();
      drain.get();
      fails(Code.SUSPENDED, supervisor.session()::begin);
      fails(Code.SUSPENDED, () -> supervisor.onSuspend("late", () -> {}));
      admin("resume", "{}");
    }
  }

  @Test
  void aSuspendListenersFailureIsReported() throws Exception {
    try (Registration hook = supervisor.onSuspend("queue", () -> {
      throw new IllegalStateException("the broker is gone");
    })) {
      assertTrue(admin("drain", "{}").toString().contains("the broker is gone"));
      admin("resume", "{}");
    }
  }
}
