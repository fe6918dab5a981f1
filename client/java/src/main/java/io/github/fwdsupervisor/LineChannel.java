package io.github.fwdsupervisor;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.List;

/** The stream's framing, for one reading and one writing thread. Interrupting either would close it. */
final class LineChannel {
  private static final String UPGRADE =
      "GET /v1/stream HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: fwdsupervisor\r\n\r\n";

  // Not Channels.newInputStream: in Java 17 its read blocks every write.
  private final SocketChannel channel = SocketChannel.open(StandardProtocolFamily.UNIX);
  private final ByteBuffer input = ByteBuffer.allocate(64 << 10).flip();

  LineChannel() throws IOException {}

  void connect(Path socket) throws IOException {
    channel.connect(UnixDomainSocketAddress.of(socket));
    writeFully(ByteBuffer.wrap(UPGRADE.getBytes(US_ASCII)));
    String status = new String(readLine(), US_ASCII).strip();
    if (!status.startsWith("HTTP/1.1 101")) {
      throw new IOException("it refused the stream: " + status);
    }
    while (!new String(readLine(), US_ASCII).isBlank()) {
      // The headers say nothing more.
    }
  }

  byte[] readLine() throws IOException {
    ByteArrayOutputStream line = new ByteArrayOutputStream();
    while (true) {
      int start = input.position();
      for (int i = start; i < input.limit(); i++) {
        if (input.get(i) == '\n') {
          line.write(input.array(), start, i - start);
          input.position(i + 1);
          return line.toByteArray();
        }
      }
      line.write(input.array(), start, input.remaining());
      if (channel.read(input.clear()) < 0) {
        throw new EOFException("the supervisor closed it");
      }
      input.flip();
    }
  }

  void writeLines(List<byte[]> lines) throws IOException {
    ByteArrayOutputStream output = new ByteArrayOutputStream();
    for (byte[] line : lines) {
      output.writeBytes(line);
      output.write('\n');
    }
    writeFully(ByteBuffer.wrap(output.toByteArray()));
  }

  private void writeFully(ByteBuffer bytes) throws IOException {
    while (bytes.hasRemaining()) {
      channel.write(bytes);
    }
  }

  void close() {
    try {
      channel.close();
    } catch (IOException e) {
      Threads.LOG.log(System.Logger.Level.DEBUG, "cannot close the stream", e);
    }
  }
}
