package io.github.fwdsupervisor;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.github.fwdsupervisor.SupervisorException.Code;
import io.github.fwdsupervisor.junit.SupervisorExtension;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The directory, in the Redis on loopback at REDIS_PORT, with its copy in DIRECTORY_FILE. */
@SuppressWarnings("try")
@EnabledIfEnvironmentVariable(named = "REDIS_PORT", matches = ".+")
class DirectoryTest extends ClientTest {
  /** With this lease a lock is renewed, and so found lost, every 2 s. */
  @RegisterExtension
  static final SupervisorExtension SERVER = SupervisorExtension.withFlags(
      "--directory=" + System.getenv("DIRECTORY_FILE"), "--redis=redis://127.0.0.1:" + System.getenv("REDIS_PORT"),
      "--force-load", "--lease=8s");

  private final Directory directory = supervisor.directory();
  private final Set<String> heard = ConcurrentHashMap.newKeySet();

  @Test
  void readsAndWrites() throws Exception {
    directory.onChange(heard::addAll);
    long version = directory.set("/a/text", "<\"é\" &\n>");
    assertEquals("<\"é\" &\n>", directory.get("/a/text").result().value().orElseThrow());
    List<Map.Entry<String, String>> hosts = List.of(Map.entry("host", "x"), Map.entry("host", "y"));
    List<DirectoryEdit> edits = List.of(DirectoryEdit.delete("/a/text"), DirectoryEdit.set("/a/hosts", hosts).type("hosts"));
    fails(Code.CONFLICT, () -> directory.ifVersion(version - 1).apply(edits));
    fails(Code.INVALID, () -> directory.apply(List.of(edits.get(0), DirectoryEdit.set("/a/n", "x").type("integer"))));
    assertEquals(version + 1, directory.ifVersion(version).apply(edits));
    assertEquals(new Directory.Read<>(List.of(new Directory.Node("hosts", "hosts", hosts, 0)), version + 1, false), directory.list("/a"));
    directory.delete("/a");
    fails(Code.NOT_FOUND, () -> directory.get("/a"));
    eventually(() -> heard.equals(Set.of("/a/text", "/a/hosts", "/a")));
  }

  @Test
  void theManualsEdit() throws Exception {
    this.directory.set("/server/default/port", "80");
    Directory directory = supervisor.directory().in(supervisor.session());
    try (DirectoryLock lock = directory.lock("/server/default", Duration.ofSeconds(5))) {
      String port = directory.get("/server/default/port").result().value().orElseThrow();
      directory.apply(List.of(
          DirectoryEdit.set("/server/default/old-port", port).type("integer"),
          DirectoryEdit.delete("/server/default/port")));
    }
    assertEquals("80", directory.get("/server/default/old-port").result().value().orElseThrow());
  }

  @Test
  void locksCoverASubtree() throws Exception {
    Directory mine = directory.in(supervisor.openSession("mine"));
    Directory theirs = directory.in(supervisor.openSession("theirs"));
    Task waiter;
    try (DirectoryLock lock = mine.lock("/b", Duration.ZERO)) {
      mine.set("/b/c", "1");
      fails(Code.CONFLICT, () -> mine.share("b/", Duration.ZERO));
      fails(Code.LOCKED, () -> theirs.set("/b/c", "2"));
      fails(Code.TIMEOUT, () -> theirs.share("/b/c", Duration.ofMillis(10)));
      Thread.currentThread().interrupt();
      assertThrows(InterruptedException.class, () -> theirs.lock("/", Duration.ofSeconds(-1)));
      waiter = new Task(() -> theirs.lock("/", Duration.ofSeconds(30)).close());
    }
    waiter.get();
    directory.delete("/b");
  }

  @Test
  void lostLockIsToldAndFailsWrites() throws Exception {
    supervisor.onLockLost(loss -> heard.add(loss.key()));
    Directory mine = directory.in(supervisor.session());
    try (DirectoryLock lock = mine.lock("c/", Duration.ZERO);
        Socket redis = new Socket("127.0.0.1", Integer.parseInt(System.getenv("REDIS_PORT")))) {
      redis.getOutputStream().write("DEL fwdsupervisor:1:{directory:default}:locks\r\n".getBytes(StandardCharsets.UTF_8));
      eventually(() -> heard.contains("/c"));
      fails(Code.LOCK_LOST, () -> mine.set("/c/d", "1"));
    }
    mine.set("/c/d", "1");
  }
}
