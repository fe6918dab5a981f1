package io.github.fwdsupervisor.agent;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/** The connection to the supervisor. No thread of the app touches the channel, which an interrupt would close. */
final class Link {
  private static final int PROTOCOL = 1;
  private static final long RECONNECT_MILLIS = 500;
  private static final long ANSWER_SECONDS = 2;

  final Origins origins = new Origins();

  private final String socket;
  private final ExecutorService writer = Executors.newSingleThreadExecutor(task -> Threads.daemon("writer", task));
  private final Map<Integer, CompletableFuture<Boolean>> questions = new ConcurrentHashMap<>();
  private final AtomicInteger lastQuestion = new AtomicInteger();
  private final Controller controller;
  private volatile SocketChannel channel;
  private volatile boolean finished;

  Link(String socket, Controller controller) {
    this.socket = socket;
    this.controller = controller;
  }

  void start() {
    Threads.daemon("link", this::run).start();
  }

  private void run() {
    for (boolean warned = false; !finished; warned = true) {
      try (SocketChannel opened = SocketChannel.open(UnixDomainSocketAddress.of(socket))) {
        write(opened, List.of(new Message("hello").with("protocol", PROTOCOL)));
        channel = opened;
        read(new BufferedReader(Channels.newReader(opened, StandardCharsets.UTF_8)));
      } catch (IOException | RuntimeException | Error e) {
        if (!warned && !finished) {
          System.err.println("fwdsupervisor: the Java agent cannot reach its supervisor, and goes on trying: " + e);
        }
      }
      channel = null;
      try {
        if (!finished) {
          controller.disconnected();
        }
        Thread.sleep(RECONNECT_MILLIS);
      } catch (InterruptedException e) {
        continue; // only the end of the JVM ends this thread
      }
    }
  }

  private void read(BufferedReader in) throws IOException {
    for (String line = in.readLine(); line != null && !finished; line = in.readLine()) {
      Message message = Message.parse(line);
      if (message.verb().equals("order")) {
        controller.obey(message, this::send, this::hangUp);
      } else if (message.verb().equals("owner")) {
        questions.getOrDefault(message.number("id"), new CompletableFuture<>()).complete(message.isSet("own"));
      } else if (message.verb().equals("cancel")) {
        controller.cancel(Long.parseLong(message.text("id")));
      } else if (message.verb().equals("gates")) {
        origins.setKey(message.text("key"));
      }
    }
  }

  /** Asks whether a local connection is of a gate, a hook or this JVM. Empty if no answer comes. */
  Optional<Boolean> isOwn(InetSocketAddress client, InetSocketAddress server) {
    int id = lastQuestion.incrementAndGet();
    CompletableFuture<Boolean> answer = new CompletableFuture<>();
    questions.put(id, answer);
    try {
      send(List.of(new Message("whose").with("id", id).with("client", literal(client)).with("server", literal(server))));
      return Optional.of(answer.get(ANSWER_SECONDS, TimeUnit.SECONDS));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    } catch (ExecutionException | TimeoutException e) {
      return Optional.empty();
    } finally {
      questions.remove(id);
    }
  }

  private static String literal(InetSocketAddress address) {
    String host = address.getAddress().getHostAddress();
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + address.getPort();
  }

  /** Is the JVM's last act. A thread that is still in a read would delay its exit by 300 ms. */
  void finish() {
    try {
      controller.halt(this::send);
      finished = true;
      hangUp().get(Controller.LAST_WORD_SECONDS, TimeUnit.SECONDS);
    } catch (InterruptedException | ExecutionException | TimeoutException e) {
      finished = true; // the supervisor sees that no last word came
    }
  }

  /** Comes after all that has been sent. */
  private Future<?> hangUp() {
    SocketChannel last = channel;
    return writer.submit(() -> {
      if (last != null) {
        last.close();
      }
      return null;
    });
  }

  private void send(List<Message> messages) {
    SocketChannel to = channel;
    if (to != null) {
      writer.execute(() -> {
        try {
          write(to, messages);
        } catch (IOException | Error e) {
          hangUp(); // the supervisor would wait for the rest for ever
        }
      });
    }
  }

  private static void write(SocketChannel to, List<Message> messages) throws IOException {
    StringBuilder text = new StringBuilder();
    for (Message message : messages) {
      text.append(message.line());
    }
    to.write(ByteBuffer.wrap(text.toString().getBytes(StandardCharsets.UTF_8)));
  }
}
