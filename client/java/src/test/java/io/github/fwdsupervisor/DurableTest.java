package io.github.fwdsupervisor;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.extension.RegisterExtension;

/** These need the live member of a standby group, on the two FREE_ADDRESSES. */
@EnabledIfEnvironmentVariable(named = "FREE_ADDRESSES", matches = ".+")
class DurableTest extends ClientTest {
  private static final String[] ADDRESSES = System.getenv().getOrDefault("FREE_ADDRESSES", ",").split(",", -1);

  @RegisterExtension
  static final SupervisorExtension SERVER = SupervisorExtension.withFlags(
      "--standby-group", "shop", "--lease", "20s", "--bind", ADDRESSES[0], "--peer-bind", ADDRESSES[1], "--locators", ADDRESSES[0]);

  @Test
  void theNextClientCarriesOn() throws Exception {
    Session first;
    long token;
    try (Supervisor earlier = Supervisor.connect()) {
      first = earlier.openDurableSession("billing", Duration.ZERO);
      token = first.lock("a").token();
      first.lock(LockRequest.share("b"));
      first.begin();
      first.lock("c");
    }
    List<AdoptedSession> adopted = new ArrayList<>();
    eventually(() -> adopted.addAll(supervisor.adoptSessions()));
    assertEquals(List.of(), supervisor.adoptSessions("billing"));
    try (Session session = adopted.get(0).session()) {
      assertEquals(List.of(first.id(), "billing"), List.of(session.id(), adopted.get(0).name()));
      assertEquals(List.of("a", "b"), List.copyOf(adopted.get(0).locks().keySet()));
      RecordLock a = adopted.get(0).locks().get("a");
      RecordLock b = adopted.get(0).locks().get("b");
      assertEquals(List.of(true, true, false), List.of(a.token() > token, a.isExclusive(), b.isExclusive()));
      supervisor.map("m").guardedBy(a).put("k", "1");
      fails(Code.LOCK_LOST, () -> admin("map/put", "{'map':'m','key':'k','value':2,'lock':'a','token':" + token + "}"));
      a.close();
      assertEquals(List.of("", "share", ""), List.of(held("a"), held("b"), held("c")));
    }
  }

  @Test
  void theClientSendsTheKeepalives() throws Exception {
    fails(Code.INVALID, () -> supervisor.openDurableSession("brief", Duration.ofMillis(10)));
    try (Session session = supervisor.openDurableSession("kept", Duration.ofSeconds(3))) {
      session.lock("a");
      // This one has a longer ttl and no keepalives, so its end shows that the time has passed.
      String unkept = admin("session/open", "{'ttl':4}").path("session").asText();
      admin("lock/acquire", "{'session':'" + unkept + "','key':'b'}");
      eventually(() -> held("b").isEmpty());
      assertEquals("exclusive", held("a"));
    }
  }
}
