package io.github.fwdsupervisor;

import static io.github.fwdsupervisor.LockRequest.exclusive;
import static io.github.fwdsupervisor.LockRequest.share;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReadWriteLock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

@SuppressWarnings("try")
class LockTest extends ClientTest {
  @RegisterExtension
  static final SupervisorExtension SERVER = SupervisorExtension.withFlags("--config", "src/test/resources/pools.yaml");

  private final Session session = supervisor.session();
  private final Session other = supervisor.openSession("other");

  @Test
  void refusalsHaveTheirCodes() throws Exception {
    try (RecordLock a = session.lock("a"); RecordLock b = other.lock("b")) {
      fails(Code.LOCKED, () -> other.lock(exclusive("a", "c").waiting(Duration.ZERO)));
      assertEquals("", held("c"));
      fails(Code.TIMEOUT, () -> other.lock(share("a").waiting(Duration.ofMillis(10))));
      fails(Code.TOO_LARGE, () -> other.lock("k".repeat(2000)));
      fails(Code.INVALID, () -> other.lock("\ud800"));
      Task waiter = new Task(() -> other.lock("a").close());
      awaitWaiter("a");
      fails(Code.CONFLICT, () -> other.lock("c"));
      fails(Code.DEADLOCK, () -> session.lock("b"));
      a.close();
      waiter.get();
      fails(Code.NOT_HOLDER, a::check);
    }
  }

  @Test
  void aKeyThatIsClosedDuringAWaitStaysWithTheAcquireThatCountsOnIt() throws Exception {
    for (LockRequest earlier : List.of(exclusive("a"), share("a"))) {
      RecordLock a = session.lock(earlier);
      RecordLock b = other.lock("b");
      Task waiter = new Task(() -> {
        try (RecordLock both = session.lock(exclusive("a", "b"))) {
          assertEquals(List.of("exclusive", "exclusive"), List.of(held("a"), held("b")));
        }
      });
      awaitWaiter("b");
      a.close();
      b.close();
      waiter.get();
      assertEquals(List.of("", ""), List.of(held("a"), held("b")));
    }
  }

  /** The supervisor must agree with a plain model after any mix of nesting, modes, batches and transactions. */
  @Test
  void nestedLocksAreCounted() throws Exception {
    record Open(RecordLock lock, List<String> keys, boolean exclusive, boolean inTx) {}
    Random random = new Random(1);
    List<Open> open = new ArrayList<>();
    List<Open> counted = new ArrayList<>();
    Transaction tx = null;
    for (int step = 0; step < 1500; step++) {
      int choice = random.nextInt(10);
      if (choice < 4) {
        String[] keys = new String[][] {{"a"}, {"b"}, {"a", "b"}}[random.nextInt(3)];
        boolean exclusive = random.nextBoolean();
        Open lock = new Open(session.lock(exclusive ? exclusive(keys) : share(keys)), List.of(keys), exclusive, tx != null);
        open.add(lock);
        counted.add(lock);
      } else if (choice < 9 && !open.isEmpty()) {
        Open lock = open.remove(random.nextInt(open.size()));
        lock.lock().close();
        counted.removeIf(each -> each == lock && !each.inTx());
      } else if (tx == null) {
        tx = session.begin();
      } else {
        if (random.nextBoolean()) {
          tx.commit();
        }
        tx.close();
        tx = null;
        counted.removeIf(Open::inTx);
      }
      for (String key : List.of("a", "b")) {
        List<Open> on = counted.stream().filter(each -> each.keys().contains(key)).toList();
        String want = on.isEmpty() ? "" : on.stream().anyMatch(Open::exclusive) ? "exclusive" : "share";
        String got = held(key);
        // A transaction keeps the strongest mode that a key had while it held it.
        assertEquals(want, got.equals("exclusive") && on.stream().anyMatch(Open::inTx) && want.equals("share") ? want : got);
      }
    }
    session.close();
  }

  @Test
  void aSessionEndsWithItsThread() throws Exception {
    assertEquals(session, supervisor.session());
    new Task(() -> {
      supervisor.session().begin();
      supervisor.session().lock("a");
      assertFalse(session == supervisor.session());
    }).get();
    session.lock("a").close();
    session.close();
    fails(Code.NOT_FOUND, () -> session.lock("a"));
    supervisor.session().lock("a").close();
  }

  @Test
  void anInterruptWithdrawsTheWait() throws Exception {
    try (RecordLock lock = session.lock("a")) {
      Task waiter = new Task(() -> assertThrows(InterruptedException.class, () -> other.lock("a")));
      awaitWaiter("a");
      waiter.thread.interrupt();
      waiter.get();
      assertEquals(0, admin("lock/status", "{'key':'a'}").path("waiters").size());
      Thread.currentThread().interrupt();
    }
    assertTrue(Thread.interrupted());
  }

  @Test
  void anInterruptThatRacesWithTheGrantLeavesNothing() throws Exception {
    Random random = new Random(1);
    for (int round = 0; round < 1000; round++) {
      RecordLock lock = session.lock(exclusive("a").waiting(Duration.ZERO));
      Task waiter = new Task(() -> {
        try (RecordLock won = other.lock("a")) {
          won.check();
        } catch (InterruptedException expected) {
          assertFalse(Thread.interrupted());
        }
      });
      Task release = new Task(lock::close);
      LockSupport.parkNanos(random.nextInt(300_000));
      waiter.thread.interrupt();
      release.get();
      waiter.get();
    }
  }

  @Test
  void aLossIsAnExceptionAndACallback() throws Exception {
    BlockingQueue<LockLoss> losses = new LinkedBlockingQueue<>();
    supervisor.onLockLost(losses::add);
    RecordLock pooled = session.lock(exclusive("a").pool("brief"));
    LockLoss loss = losses.take();
    assertEquals(List.of(session, "a"), List.of(loss.session(), loss.key()));
    fails(Code.LOCK_LOST, pooled::check);
    try (RecordLock again = session.lock("a")) {
      assertTrue(again.token() > pooled.token());
      fails(Code.LOCK_LOST, pooled::close);
      assertEquals("exclusive", held("a"));
    }
    try (Transaction tx = session.begin()) {
      session.lock(exclusive("b", "c"));
      admin("lock/force-release", "{'key':'b'}");
      assertEquals("b", losses.take().key());
      fails(Code.LOCK_LOST, tx::commit);
    }
  }

  @Test
  void anExpiredTransactionLeavesNothing() throws Exception {
    RecordLock outer = session.lock(share("a"));
    try (Transaction tx = session.begin(Duration.ofMillis(200))) {
      try {
        session.lock("a");
      } catch (SupervisorException e) { // the expiry came first
        assertEquals(Code.LOCK_LOST, e.code());
      }
      eventually(() -> transactions().equals(List.of("expired")));
      fails(Code.LOCK_LOST, () -> session.lock("b"));
    }
    session.lock("b").close();
    try {
      outer.close();
    } catch (SupervisorException e) { // unless the upgrade came after the expiry
      assertEquals(Code.LOCK_LOST, e.code());
    }
  }

  @Test
  void claimsLastAsLongAsTheirTransaction() throws Exception {
    try (Transaction second = other.begin()) {
      try (Transaction first = session.begin()) {
        first.claim("email", "x", "1");
        first.claim("email", "y", "2");
        fails(Code.DUPLICATE, () -> second.claim("email", "x", "3"));
        first.unclaim("email", "y");
        second.claim("email", "y", "4");
        fails(Code.CONFLICT, session::begin);
      }
      second.claim("email", "x", "3");
      second.commit();
      fails(Code.NOT_FOUND, second::commit);
    }
  }

  @Test
  void aLockIsReentrantAndBelongsToItsThread() throws Exception {
    Lock lock = supervisor.getLock("a");
    lock.lock();
    assertTrue(supervisor.getLock("a").tryLock());
    new Task(() -> {
      assertFalse(lock.tryLock());
      assertFalse(lock.tryLock(10, TimeUnit.MILLISECONDS));
      assertFalse(lock.tryLock(-1, TimeUnit.SECONDS));
      assertThrows(IllegalMonitorStateException.class, lock::unlock);
    }).get();
    lock.unlock();
    assertEquals("exclusive", held("a"));
    SERVER.command("locks", "release", "a");
    assertEquals("", held("a"));
    fails(Code.LOCK_LOST, lock::unlock);
    assertThrows(IllegalMonitorStateException.class, lock::unlock);
  }

  @Test
  void onlyLockInterruptiblyHeedsAnInterrupt() throws Exception {
    Lock lock = supervisor.getLock("a");
    lock.lock();
    Task waiter = new Task(() -> {
      assertThrows(InterruptedException.class, lock::lockInterruptibly);
      Thread.currentThread().interrupt();
      assertFalse(lock.tryLock());
      lock.lock();
      assertTrue(Thread.interrupted());
      lock.unlock();
    });
    awaitWaiter("a");
    waiter.thread.interrupt();
    eventually(() -> Arrays.toString(waiter.thread.getStackTrace()).contains("ReentrantKeyLock.lock("));
    lock.unlock();
    waiter.get();
  }

  @Test
  void readersShareAndAWriterMayStayAsAReader() throws Exception {
    ReadWriteLock lock = supervisor.getReadWriteLock("a");
    lock.writeLock().lock();
    lock.readLock().lock();
    new Task(() -> assertFalse(lock.readLock().tryLock())).get();
    lock.writeLock().unlock();
    new Task(() -> {
      assertTrue(lock.readLock().tryLock());
      assertFalse(lock.writeLock().tryLock());
      lock.readLock().unlock();
    }).get();
    lock.readLock().unlock();
  }

  @Test
  void aReleaseThatDoesNotWaitKeepsItsOrder() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor hasty = Supervisor.builder().socket(relay.socket).releaseWithoutWaiting(true).connect()) {
      long token = 0;
      for (int round = 0; round < 200; round++) {
        try (RecordLock lock = hasty.session().lock("a")) {
          assertTrue(lock.token() > token);
          assertEquals("exclusive", held("a"));
          token = lock.token();
        }
      }
      RecordLock last = hasty.session().lock("a");
      synchronized (relay) { // lets no request through
        last.close();
        assertEquals("exclusive", held("a"));
      }
      eventually(() -> held("a").isEmpty());
    }
  }

  @Test
  void aReleaseThatFailsUnheardEndsTheSession() throws Exception {
    Relay relay = new Relay().listen();
    try (Supervisor hasty = Supervisor.builder().socket(relay.socket).releaseWithoutWaiting(true).connect()) {
      RecordLock kept = hasty.session().lock("a");
      relay.rewrite = request -> request.replace("\"lock/release\"", "\"tx/begin\"");
      hasty.session().lock("b").close();
      eventually(() -> held("b").isEmpty());
      fails(Code.LOCK_LOST, kept::check);
    }
  }

  private int counter;

  @Test
  void twoHundredThreadsLoseNoUpdate() throws Exception {
    List<Task> tasks = new ArrayList<>();
    for (int i = 0; i < 200; i++) {
      tasks.add(new Task(() -> {
        for (int round = 0; round < 10; round++) {
          try (RecordLock lock = supervisor.session().lock("counter")) {
            int seen = counter;
            held("another"); // a round trip, in which any other holder would write
            counter = seen + 1;
          }
        }
      }));
    }
    for (Task task : tasks) {
      task.get();
    }
    assertEquals(2000, counter);
  }
}
