package io.github.fwdsupervisor;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.fail;

import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

@SuppressWarnings("try")
class MapTest extends ClientTest {
  @RegisterExtension
  static final SupervisorExtension SERVER = new SupervisorExtension();

  @Test
  void aWriteIsRefusedOnceAnyKeyOfItsLockIsLost() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor relayed = Supervisor.connect(relay.socket, Duration.ofSeconds(30)); Session session = relayed.session()) {
      session.lock("a"); // It keeps its earlier token.
      SharedMap guarded = relayed.map("guarded").guardedBy(session.lock(LockRequest.exclusive("a", "b", "c")));
      guarded.put("k", "1");
      relay.rewrite = request -> {
        if (request.contains("map/put")) { // so that only the supervisor can know
          admin("lock/force-release", "{'key':'b'}");
        }
        return request;
      };
      fails(Code.LOCK_LOST, () -> guarded.put("k", "2"));
      assertEquals("1", guarded.get("k").orElseThrow().json());
    }
  }

  @Test
  void aListingCrossesPages() {
    SharedMap map = supervisor.map("large");
    List<String> keys = IntStream.range(0, 7).mapToObj(i -> "in/" + i).toList();
    keys.forEach(key -> map.put(key, '"' + "v".repeat(400_000) + '"'));
    map.put("out", "1");
    assertEquals(keys, map.list("in/").map(Map.Entry::getKey).toList());
    assertEquals(List.of(8L, 0L, 0L), List.of(map.size(), supervisor.map("none").size(), supervisor.map("none").list("").count()));
  }

  @Test
  void anEntryEndsWithItsTimeToLive() throws Exception {
    SharedMap map = supervisor.map("brief");
    map.withTtl(Duration.ofMillis(20)).put("k", "1");
    eventually(() -> map.get("k").isEmpty());
    fails(Code.INVALID, () -> map.withTtl(Duration.ZERO).put("k", "1"));
    map.put("k", "1");
    assertEquals(Optional.empty(), map.ttl("k"));
  }

  @Test
  void theManualsCart() throws Exception {
    SharedMap carts = supervisor.map("carts");
    try (RecordLock lock = supervisor.session().lock("cart/42")) {
      carts.guardedBy(lock).withTtl(Duration.ofHours(2)).patch("42", "{\"plan\": \"gold\"}");
    }
    List<String> found = carts.list("4").map(entry -> entry.getValue().json()).toList();
    assertEquals(List.of("{\"plan\":\"gold\"}"), found);
    assertEquals(1, carts.ttl("42").orElseThrow().minusMillis(1).toHours());
  }

  @Test
  void aJobRunsOncePerPeriodUnderItsLock() throws Exception {
    List<String> runs = new CopyOnWriteArrayList<>();
    Runnable sendInvoices = () -> runs.add(held("invoices"));
    List<Task> servers = Stream.generate(() -> new Task(() -> {
      supervisor.session().oncePer("invoices", Duration.ofHours(1), sendInvoices);
    })).limit(3).toList();
    for (Task server : servers) {
      server.get();
    }
    assertEquals(List.of("exclusive"), runs);
  }

  @Test
  void onlyAJobThatNeverBeganGivesItsPeriodBack() throws Exception {
    Duration hour = Duration.ofHours(1);
    try (RecordLock earlierRun = supervisor.session().lock("job")) {
      Task waiter = new Task(() -> assertThrows(InterruptedException.class, () -> supervisor.session().oncePer("job", hour, () -> fail())));
      awaitWaiter("job");
      waiter.thread.interrupt();
      waiter.get();
    }
    assertThrows(ArithmeticException.class, () -> supervisor.session().oncePer("job", hour, () -> {
      throw new ArithmeticException();
    }));
    assertFalse(supervisor.session().oncePer("job", hour, () -> fail()));
  }
}
