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
import java.util.function.UnaryOperator;

/** Stands before the supervisor's socket, so that a test can cut a connection, add an event or change a request. */
final class Relay {
  private final Path supervisor = Path.of(System.getProperty(SupervisorBuilder.SOCKET_PROPERTY));
  final Path socket = Files.createTempDirectory(supervisor.getParent(), "r").resolve("s");
  /** Is applied to what a client sends, under this object's monitor. */
  volatile UnaryOperator<String> rewrite = requests -> requests;
  private volatile SocketChannel client;

  Relay() throws IOException {}

  Relay listen() throws IOException {
    ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(UnixDomainSocketAddress.of(socket));
    new ClientTest.Task(() -> {
      while (true) {
        SocketChannel near = client = server.accept();
        SocketChannel far = SocketChannel.open(UnixDomainSocketAddress.of(supervisor));
        new ClientTest.Task(() -> copy(near, far, this::forward));
        new ClientTest.Task(() -> copy(far, near, replies -> replies));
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

  private synchronized String forward(String requests) {
    return rewrite.apply(requests);
  }

  private static void copy(SocketChannel from, SocketChannel to, UnaryOperator<String> change) throws IOException {
    try (from; to) {
      ByteBuffer buffer = ByteBuffer.allocate(8192);
      while (from.read(buffer.clear()) >= 0) {
        to.write(StandardCharsets.ISO_8859_1.encode(change.apply(StandardCharsets.ISO_8859_1.decode(buffer.flip()).toString())));
      }
    }
  }
}
