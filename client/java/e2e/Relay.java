package io.github.fwdsupervisor;

import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Stands before the supervisor's socket, so that a test can cut a connection or add an event to it. */
final class Relay {
  private static final Path SUPERVISOR = Path.of(System.getenv("FWDSUPERVISOR_SOCKET"));

  final Path socket = Files.createTempDirectory(SUPERVISOR.getParent(), "r").resolve("s");
  private volatile SocketChannel client;

  Relay() throws IOException {}

  Relay listen() throws IOException {
    ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(UnixDomainSocketAddress.of(socket));
    new Scenarios.Task(() -> {
      while (true) {
        SocketChannel near = client = server.accept();
        SocketChannel far = SocketChannel.open(UnixDomainSocketAddress.of(SUPERVISOR));
        new Scenarios.Task(() -> copy(near, far));
        new Scenarios.Task(() -> copy(far, near));
      }
    });
    return this;
  }

  void cut() throws IOException {
    client.close();
  }

  void inject(String line) throws IOException {
    client.write(ByteBuffer.wrap((line.replace('\'', '"') + "\n").getBytes(StandardCharsets.UTF_8)));
  }

  private static void copy(SocketChannel from, SocketChannel to) throws IOException {
    try (from; to) {
      ByteBuffer buffer = ByteBuffer.allocate(8192);
      while (from.read(buffer.clear()) >= 0) {
        to.write(buffer.flip());
      }
    }
  }
}
