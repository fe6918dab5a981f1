package io.github.fwdsupervisor.junit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.fwdsupervisor.LockLoss;
import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.SupervisorException;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class SupervisorExtensionTest {
  private final SupervisorExtension extension = new SupervisorExtension();

  @Test
  void anOldClientFindsTheNextSupervisorEmpty() throws Exception {
    extension.beforeAll(null);
    try (Supervisor cached = Supervisor.connect()) {
      cached.map("m").put("k", "1");
      BlockingQueue<LockLoss> losses = new LinkedBlockingQueue<>();
      cached.onLockLost(losses::add);
      cached.session().lock("a");
      extension.afterAll(null);
      losses.take();
      extension.beforeAll(null);
      assertEquals(Optional.empty(), cached.map("m").get("k"));
    } finally {
      extension.afterAll(null);
    }
  }

  @Test
  void aBadFlagIsNamed() throws Exception {
    SupervisorExtension bad = SupervisorExtension.withFlags("--no-such-flag");
    assertTrue(assertThrows(IOException.class, () -> bad.beforeAll(null)).getMessage().contains("no-such-flag"));
    bad.afterAll(null);
  }

  @Test
  void withoutItTheErrorSaysHowToStartOne() {
    String message = assertThrows(SupervisorException.class, Supervisor::connect).getMessage();
    assertTrue(message.contains("fwdsupervisor run") && message.contains("SupervisorExtension"), message);
  }
}
