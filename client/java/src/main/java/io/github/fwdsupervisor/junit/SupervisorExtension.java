package io.github.fwdsupervisor.junit;

import io.github.fwdsupervisor.SupervisorBuilder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Runs a real supervisor, with no data, for a JUnit test class; or for each test, if it is registered in an instance field.
 * {@code Supervisor.connect()} and the Spring Boot starter find it by a system property, so test classes that run side by side must
 * use {@link #socket()} instead.
 *
 * <p>The binary is the one that the system property {@code fwdsupervisor.binary} names, or else {@code fwdsupervisor} on the PATH.
 */
public final class SupervisorExtension implements BeforeAllCallback, AfterAllCallback, BeforeEachCallback, AfterEachCallback {
  private final List<String> flags;
  private SupervisorProcess process;
  private String earlierSocket;
  /** How many classes and tests are using the process. */
  private int users;

  /** Makes one with the default settings. */
  public SupervisorExtension() {
    flags = List.of();
  }

  private SupervisorExtension(List<String> flags) {
    this.flags = flags;
  }

  /** {@return one with flags of {@code fwdsupervisor run}, for {@code @RegisterExtension}} */
  public static SupervisorExtension withFlags(String... flags) {
    return new SupervisorExtension(List.of(flags));
  }

  /** {@return the socket of the supervisor} */
  public Path socket() {
    return running().socket();
  }

  /**
   * {@return the output of a command, such as {@code "locks", "release", key}, that is run against the supervisor}
   *
   * @throws IOException if it fails
   */
  public String command(String... arguments) throws IOException, InterruptedException {
    return running().command(List.of(arguments));
  }

  @Override
  public synchronized void beforeAll(ExtensionContext context) throws IOException, InterruptedException {
    if (users++ == 0) {
      process = SupervisorProcess.start(flags);
      earlierSocket = System.setProperty(SupervisorBuilder.SOCKET_PROPERTY, process.socket().toString());
    }
  }

  @Override
  public synchronized void afterAll(ExtensionContext context) throws IOException, InterruptedException {
    if (users == 0 || --users > 0 || process == null) {
      return;
    }
    if (earlierSocket == null) {
      System.clearProperty(SupervisorBuilder.SOCKET_PROPERTY);
    } else {
      System.setProperty(SupervisorBuilder.SOCKET_PROPERTY, earlierSocket);
    }
    SupervisorProcess ending = process;
    process = null;
    ending.stop();
  }

  @Override
  public void beforeEach(ExtensionContext context) throws IOException, InterruptedException {
    beforeAll(context);
  }

  @Override
  public void afterEach(ExtensionContext context) throws IOException, InterruptedException {
    afterAll(context);
  }

  private synchronized SupervisorProcess running() {
    if (process == null) {
      throw new IllegalStateException("the supervisor runs only during the tests that this extension is registered for");
    }
    return process;
  }
}
