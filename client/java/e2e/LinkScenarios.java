package io.github.fwdsupervisor;

import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;

@SuppressWarnings("try")
final class LinkScenarios extends Scenarios {
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

  public void mapsKeepValuesAndHeedGuards() throws Exception {
    SharedMap map = supervisor.map("m");
    equal(Optional.empty(), map.get("k"));
    SharedMap.Entry first = map.ifVersion(0).put("k", "{\"n\":\n12345678901234567890.10, \"x\": \"\u00e9\"}");
    equal("{\"n\":12345678901234567890.10,\"x\":\"\u00e9\"}", map.get("k").orElseThrow().json());
    equal("{\"n\":12345678901234567890.10}", map.patch("k", "{\"x\":null}").json());
    fails(Code.CONFLICT, () -> map.ifVersion(first.version()).delete("k"));
    fails(Code.INVALID, () -> map.put("k", "1,\"map\":\"other\""));
    fails(Code.INVALID, () -> map.put("k", ""));
    fails(Code.TOO_LARGE, () -> map.put("k", '"' + "v".repeat(4 << 20) + '"'));
    String large = '"' + "v".repeat(500_000) + '"';
    equal(large, map.put("k", large).json());

    RecordLock lock = supervisor.session().lock("a");
    equal("null", map.guardedBy(lock).put("k", "null").json());
    admin("lock/force-release", "{'key':'a'}");
    fails(Code.LOCK_LOST, () -> map.guardedBy(lock).put("k", "2"));
    equal(List.of(true, false), List.of(map.delete("k"), map.delete("k")));
  }

  public void connectingWaitsForAServer() throws Exception {
    Relay relay = new Relay();
    fails(Code.UNAVAILABLE, () -> Supervisor.connect(relay.socket, Duration.ofMillis(100)));
    Task connect = new Task(() -> {
      Supervisor late = Supervisor.connect(relay.socket, PATIENCE);
      late.session().lock("a").close();
      late.close();
      fails(Code.UNAVAILABLE, late::session);
    });
    eventually(() -> connect.thread.getState() == Thread.State.TIMED_WAITING);
    relay.listen();
    connect.get();
  }

  public void aBrokenConnectionEndsOldSessionsOnly() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor relayed = Supervisor.connect(relay.socket, PATIENCE)) {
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
      equal("lost a", heard.take());
      fails(Code.LOCK_LOST, tx::commit);
      fails(Code.LOCK_LOST, lock::close);
      fails(Code.UNAVAILABLE, () -> old.lock("a"));
      relayed.session().lock("a").close();
    }
  }

  public void listenersOutlastABrokenConnection() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor relayed = Supervisor.connect(relay.socket, PATIENCE);
        Registration hook = relayed.onSuspend("queue", () -> heard.add("suspend"))) {
      relayed.onInvalidate("prices", new CacheListener() {
        @Override
        public void invalidate(Set<String> keys) {
          heard.add("drop " + keys);
        }

        @Override
        public void invalidateAll() {
          heard.add("drop all");
        }
      });
      supervisor.invalidate("prices", "own"); // A member does not hear itself, so another's is played in.
      relay.inject("{'method':'invalidate','params':{'cache':'rates','keys':['x']}}");
      relay.inject("{'method':'invalidate','params':{'cache':'prices','keys':['y']}}");
      equal("drop [y]", heard.take());
      relay.cut();
      equal("drop all", heard.take());
      eventually(() -> {
        admin("drain", "{}");
        admin("resume", "{}");
        return heard.contains("suspend");
      });
    }
  }

  public void aSuspendListenerHoldsTheDrainAndMayCallTheClient() throws Exception {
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
      equal("suspend", heard.take());
      admin("resume", "{}");
      equal("resume", heard.take());
      cutShort.get();

      Task drain = new Task(() -> equal(0, admin("drain", "{}").path("exit_code").asInt()));
      equal("suspend", heard.take());
      equal("queue", admin("status", "{}").at("/waiting_for/hook").asText());
      finish.countDown();
      drain.get();
      fails(Code.SUSPENDED, supervisor.session()::begin);
      fails(Code.SUSPENDED, () -> supervisor.onSuspend("late", () -> {}));
      admin("resume", "{}");
    }
  }

  public void aSuspendListenersFailureIsReported() throws Exception {
    try (Registration hook = supervisor.onSuspend("queue", () -> {
      throw new IllegalStateException("the broker is gone");
    })) {
      equal(true, admin("drain", "{}").toString().contains("the broker is gone"));
      admin("resume", "{}");
    }
  }
}
