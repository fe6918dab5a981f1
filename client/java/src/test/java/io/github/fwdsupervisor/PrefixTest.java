package io.github.fwdsupervisor;

import static io.github.fwdsupervisor.LockRequest.exclusive;
import static io.github.fwdsupervisor.LockRequest.exclusivePrefix;
import static io.github.fwdsupervisor.LockRequest.share;
import static io.github.fwdsupervisor.LockRequest.sharePrefix;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

@SuppressWarnings("try")
class PrefixTest extends ClientTest {
  @RegisterExtension
  static final SupervisorExtension SERVER = new SupervisorExtension();

  private final Session session = supervisor.session();
  private final Session other = supervisor.openSession("other");

  @Test
  void recordLocksBeneathItMakeNoCall() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor supervisor = Supervisor.connect(relay.socket, Duration.ofSeconds(30))) {
      List<String> requests = new CopyOnWriteArrayList<>();
      List<Long> tokens = new ArrayList<>();
      Session session = supervisor.session();
      relay.rewrite = request -> requests.add(request) ? request : null;
      List<Integer> customers = List.of(1, 2, 3);
      BiConsumer<Integer, Long> reprice = (id, token) -> tokens.add(token);
      try (RecordLock all = session.lock(LockRequest.exclusivePrefix("customer/"))) {
        for (int id : customers) {
          try (RecordLock one = session.lock("customer/" + id)) { // makes no call
            reprice.accept(id, one.token());
          }
        }
      }
      assertEquals(List.of(2, 3, 1), List.of(requests.size(), tokens.size(), Set.copyOf(tokens).size()));
    }
  }

  @Test
  void itIsHeldUntilTheLocksBeneathItEnd() throws Exception {
    RecordLock prefix = session.lock(exclusivePrefix("a/"));
    RecordLock beneath = session.lock(exclusive("a/1", "a/2"));
    assertEquals(prefix.token(), beneath.token());
    prefix.close();
    fails(Code.LOCKED, () -> other.lock(share("a/3").waiting(Duration.ZERO)));
    supervisor.map("m").guardedBy(beneath).put("k", "1");
    beneath.close();
    other.lock(exclusive("a/3").waiting(Duration.ZERO)).close();
  }

  @Test
  void aShareCoversOnlyShares() throws Exception {
    try (RecordLock mine = session.lock(sharePrefix("a/")); RecordLock theirs = other.lock(share("a/1"))) {
      session.lock(share("a/1")).close();
      fails(Code.CONFLICT, () -> session.lock("a/2"));
      try (RecordLock inner = session.lock(exclusivePrefix("a/b/")); RecordLock key = session.lock("a/b/1")) {
        assertEquals(inner.token(), key.token());
      }
    }
  }

  @Test
  void aBatchThatIsPartlyBeneathItIsAskedFor() throws Exception {
    try (RecordLock prefix = session.lock(exclusivePrefix("a/")); RecordLock batch = session.lock(exclusive("a/1", "b"))) {
      assertEquals("exclusive", held("b"));
    }
  }

  @Test
  void theLocksBeneathItAreLostWithIt() throws Exception {
    BlockingQueue<LockLoss> losses = new LinkedBlockingQueue<>();
    supervisor.onLockLost(losses::add);
    RecordLock prefix = session.lock(exclusivePrefix("a/"));
    RecordLock beneath = session.lock("a/1");
    admin("lock/force-release", "{'prefix':'a/'}");
    assertEquals("a/", losses.take().key());
    fails(Code.LOCK_LOST, beneath::close);
    fails(Code.LOCK_LOST, () -> session.lock("a/2"));
    fails(Code.LOCK_LOST, prefix::close);
    session.lock("a/2").close();
  }

  /** Whatever the order of prefixes, keys and transactions, others are kept from every key that an open lock names. */
  @Test
  void othersAreExcludedForAsLongAsALockIsOpen() throws Exception {
    record Open(RecordLock lock, String name, boolean inTx) {}
    List<String> names = List.of("a/", "a/b/", "a/1", "a/b/1", "c");
    Random random = new Random(1);
    List<Open> open = new ArrayList<>();
    Transaction tx = null;
    for (int step = 0; step < 1000; step++) {
      int choice = random.nextInt(10);
      if (choice < 3) {
        String name = names.get(random.nextInt(names.size()));
        open.add(new Open(session.lock(name.endsWith("/") ? exclusivePrefix(name) : exclusive(name)), name, tx != null));
      } else if (choice < 8 && !open.isEmpty()) {
        Open lock = open.get(random.nextInt(open.size()));
        lock.lock().close();
        open.removeIf(each -> each == lock && !each.inTx());
      } else if (tx == null) {
        tx = session.begin();
      } else {
        tx.commit();
        tx = null;
        open.removeIf(Open::inTx);
      }
      for (Open lock : open) {
        fails(Code.LOCKED, () -> other.lock(share(lock.name() + (lock.name().endsWith("/") ? "x" : "")).waiting(Duration.ZERO)));
      }
      if (open.isEmpty() && tx == null) {
        assertEquals("[]", admin("lock/list", "{}").path("locks").toString(), "at step " + step);
      }
    }
    session.close();
  }

  @Test
  void aPreparedTransactionHasItToItself() throws Exception {
    try (RecordLock prefix = session.lock(exclusivePrefix("a/"))) {
      Transaction tx = session.begin();
      session.lock("a/1");
      tx.prepare(null);
      fails(Code.LOCKED, () -> session.lock(exclusive("a/1").waiting(Duration.ZERO)));
      tx.beginToSettle("tx/commit").run();
      try (RecordLock again = session.lock("a/1")) {
        assertEquals(prefix.token(), again.token());
      }
    }
  }
}
