package io.github.fwdsupervisor.junit;

import io.github.fwdsupervisor.State;
import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.SupervisorException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** One run of the binary. Its app is cat, which reads from this JVM, so that neither outlives the JVM. */
final class SupervisorProcess {
  private static final Duration TIME_LIMIT = Duration.ofSeconds(60);
  /** Folders are used again, so that a client in a cached Spring context finds the next supervisor at the same socket. */
  private static final Deque<Path> IDLE_FOLDERS = new ConcurrentLinkedDeque<>();

  private final String binary = System.getProperty("fwdsupervisor.binary", "fwdsupervisor");
  private final Path folder;
  private final Process process;

  private SupervisorProcess(Path folder, List<String> flags) throws IOException {
    this.folder = folder;
    List<String> arguments = new ArrayList<>(List.of("run", "--data-dir", folder.resolve("data").toString()));
    arguments.addAll(List.of("--socket", socket().toString()));
    arguments.addAll(flags);
    arguments.addAll(List.of("--", "cat"));
    process = launch(arguments, folder.resolve("log"));
  }

  static SupervisorProcess start(List<String> flags) throws IOException, InterruptedException {
    Path folder = IDLE_FOLDERS.poll();
    if (folder == null) {
      folder = Files.createTempDirectory("fwd");
      folder.toFile().deleteOnExit();
    }
    SupervisorProcess started = new SupervisorProcess(folder, flags);
    for (long began = System.nanoTime(); !started.isUp();) {
      if (started.process.waitFor(10, TimeUnit.MILLISECONDS) || System.nanoTime() - began > TIME_LIMIT.toNanos()) {
        String log = Files.readString(folder.resolve("log"));
        started.stop();
        throw new IOException("the supervisor did not start:\n" + log);
      }
    }
    return started;
  }

  Path socket() {
    return folder.resolve("api.sock");
  }

  String command(List<String> arguments) throws IOException, InterruptedException {
    Path output = Files.createTempFile(folder, "output", "");
    Process command = launch(arguments, output);
    try {
      command.getOutputStream().close();
      if (!command.waitFor(TIME_LIMIT.toSeconds(), TimeUnit.SECONDS) || command.exitValue() != 0) {
        throw new IOException("fwdsupervisor " + String.join(" ", arguments) + " has failed or not ended:\n" + Files.readString(output));
      }
      return Files.readString(output);
    } finally {
      command.destroyForcibly();
    }
  }

  /** A stop would wait for whatever a failed test has left open. */
  void stop() throws IOException, InterruptedException {
    process.destroyForcibly().waitFor();
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path file : files.skip(1).sorted(Comparator.reverseOrder()).toList()) {
        Files.deleteIfExists(file);
      }
    }
    IDLE_FOLDERS.push(folder);
  }

  private boolean isUp() {
    try (Supervisor probe = Supervisor.connect(socket(), Duration.ZERO)) {
      return probe.state() != State.STARTING;
    } catch (SupervisorException e) {
      return false;
    }
  }

  private Process launch(List<String> arguments, Path output) throws IOException {
    ProcessBuilder builder = new ProcessBuilder(binary).redirectErrorStream(true).redirectOutput(output.toFile());
    builder.command().addAll(arguments);
    builder.environment().put("FWDSUPERVISOR_SOCKET", socket().toString());
    try {
      return builder.start();
    } catch (IOException e) {
      throw new IOException("cannot run " + binary + ": install it with `make install`, or name it with -Dfwdsupervisor.binary=PATH", e);
    }
  }
}
