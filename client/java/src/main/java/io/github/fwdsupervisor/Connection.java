package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;

/**
 * One JSON-RPC stream. Only its own two threads touch the socket, because a channel closes for everyone when a thread
 * is interrupted inside it. Requests go out in the order in which they were sent.
 */
final class Connection {
  /** How long a call that waits for nothing may take before the supervisor is given up. */
  static final Duration CALL_TIMEOUT = Duration.ofSeconds(60);

  private static final int MAX_REQUEST = 4 << 20;
  private static final int MAX_BATCH = 64;
  private static final long RETRY_MILLIS = 50;
  private static final long LONGEST_DELAY_NANOS = 1_000_000;

  /** Called on the reader thread, so it must not wait. */
  interface Listener {
    void event(String name, JsonNode data);

    void broken(Connection connection, String reason);
  }

  private record Call<T>(Function<JsonNode, T> onResult, CompletableFuture<T> outcome) {
    void succeed(JsonNode result) {
      outcome.complete(onResult.apply(result));
    }
  }

  private record Line(byte[] bytes, boolean urgent) {}

  private final LineChannel channel = new LineChannel();
  private final BlockingQueue<Line> outbox = new LinkedBlockingQueue<>();
  private final Map<Long, Call<?>> calls = new ConcurrentHashMap<>();
  private final AtomicLong lastId = new AtomicLong();
  private final AtomicReference<String> failure = new AtomicReference<>();
  private final CompletableFuture<Void> connected = new CompletableFuture<>();
  private final Thread writer = Threads.daemons("writer").newThread(this::write);
  private final Listener listener;
  /** Is complete from the stream's first event on. */
  private volatile CompletableFuture<State> state = new CompletableFuture<>();
  private volatile CompletableFuture<?> lastUnawaited = CompletableFuture.completedFuture(null);

  private Connection(Listener listener) throws IOException {
    this.listener = listener;
  }

  /** Tries at least once, and then until the timeout has passed. */
  static Connection open(Path socket, Duration timeout, Listener listener) {
    long began = System.nanoTime();
    while (true) {
      Duration left = timeout.minusNanos(System.nanoTime() - began);
      try {
        return new Connection(listener).start(socket, left.toSeconds() < 1 ? Duration.ofSeconds(1) : left);
      } catch (IOException | SupervisorException e) {
        if (timeout.minusNanos(System.nanoTime() - began).isNegative() || !pause()) {
          throw new SupervisorException(Code.UNAVAILABLE, "cannot connect to " + socket + ": " + e.getMessage());
        }
      }
    }
  }

  private static boolean pause() {
    try {
      Thread.sleep(RETRY_MILLIS);
      return true;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  private Connection start(Path socket, Duration limit) {
    Threads.daemons("reader").newThread(() -> read(socket)).start();
    await(connected, limit);
    return this;
  }

  JsonNode call(String op, ObjectNode params) {
    return await(send(op, params), CALL_TIMEOUT);
  }

  Future<JsonNode> send(String op, ObjectNode params) {
    return send(op, params, result -> result);
  }

  /** Does not block. onResult runs on the reader thread, so before any later event is handled. */
  <T> Future<T> send(String op, ObjectNode params, Function<JsonNode, T> onResult) {
    return send(op, params, onResult, true);
  }

  /** Holds a request back for a moment, so that it and the next are one write, and can share a commit. */
  CompletableFuture<JsonNode> sendWithNext(String op, ObjectNode params) {
    CompletableFuture<JsonNode> outcome = send(op, params, result -> result, false);
    lastUnawaited = outcome;
    return outcome;
  }

  /** Waits for what was held back, whatever becomes of it. A durable session would otherwise keep those locks. */
  void flush() {
    lastUnawaited.handle((result, failed) -> result).completeOnTimeout(null, CALL_TIMEOUT.toSeconds(), TimeUnit.SECONDS).join();
  }

  private <T> CompletableFuture<T> send(String op, ObjectNode params, Function<JsonNode, T> onResult, boolean urgent) {
    long id = lastId.incrementAndGet();
    byte[] line = Json.encode(Json.object().put("jsonrpc", "2.0").put("id", id).put("method", op).set("params", params));
    if (line.length >= MAX_REQUEST) {
      return CompletableFuture.failedFuture(new SupervisorException(
          Code.TOO_LARGE, "cannot send " + op + ": it has " + (line.length + 1) + " bytes; the limit is " + MAX_REQUEST));
    }
    Call<T> call = new Call<>(onResult, new CompletableFuture<>());
    calls.put(id, call);
    if (isOpen()) {
      outbox.add(new Line(line, urgent));
    } else {
      calls.remove(id);
      call.outcome().completeExceptionally(unavailable());
    }
    return call.outcome();
  }

  /** Waits through interrupts, so that the caller always learns what happened. */
  <T> T await(Future<T> outcome, Duration limit) {
    try {
      return Threads.awaitUninterruptibly(outcome, limit);
    } catch (TimeoutException e) {
      throw giveUp();
    }
  }

  void awaitAll(List<Future<JsonNode>> outcomes) {
    outcomes.forEach(outcome -> await(outcome, CALL_TIMEOUT));
  }

  State state() {
    return await(state, CALL_TIMEOUT);
  }

  /** Closes the stream: only so can a late reply not leave something held that nobody knows of. */
  SupervisorException giveUp() {
    close("the supervisor did not answer in time");
    return unavailable();
  }

  boolean isOpen() {
    return failure.get() == null;
  }

  void close(String reason) {
    failure.compareAndSet(null, reason);
    channel.close();
    writer.interrupt();
  }

  private SupervisorException unavailable() {
    return new SupervisorException(Code.UNAVAILABLE, failure.get());
  }

  private void read(Path socket) {
    try {
      channel.connect(socket);
      writer.start();
      connected.complete(null);
      while (true) {
        dispatch(Json.decode(channel.readLine()));
      }
    } catch (IOException e) {
      close(connected.isDone() ? "the connection broke: " + e.getMessage() : e.toString());
    } finally {
      close("the client's reader failed");
      if (!connected.completeExceptionally(unavailable())) {
        listener.broken(this, failure.get());
      }
      calls.values().forEach(call -> call.outcome().completeExceptionally(unavailable()));
      calls.clear();
      state.completeExceptionally(unavailable());
    }
  }

  private void dispatch(JsonNode message) throws IOException {
    if (message.has("method")) {
      event(message.get("method").asText(), message.path("params"));
      return;
    }
    long id = message.path("id").asLong();
    Call<?> call = calls.get(id);
    JsonNode error = message.path("error");
    if (call == null) {
      throw new IOException("a reply belongs to no request: " + error.path("message").asText());
    } else if (error.isMissingNode()) {
      call.succeed(message.path("result"));
    } else {
      Code code = Code.parse(error.path("data").path("code").asText());
      call.outcome().completeExceptionally(new SupervisorException(code, error.path("message").asText()));
    }
    calls.remove(id);
  }

  private void event(String name, JsonNode data) {
    if (name.equals("state")) {
      State now = State.parse(data.path("state").asText());
      state.complete(now);
      state = CompletableFuture.completedFuture(now);
    }
    listener.event(name, data);
  }

  private List<byte[]> nextBatch() throws InterruptedException {
    List<Line> lines = new ArrayList<>(List.of(outbox.take()));
    outbox.drainTo(lines, MAX_BATCH);
    Line next = lines.stream().anyMatch(Line::urgent) ? null : outbox.poll(LONGEST_DELAY_NANOS, TimeUnit.NANOSECONDS);
    if (next != null) {
      lines.add(next);
    }
    return lines.stream().map(Line::bytes).toList();
  }

  private void write() {
    try {
      while (isOpen()) {
        channel.writeLines(nextBatch());
      }
    } catch (IOException | InterruptedException e) {
      close("the connection broke: " + e);
    } finally {
      close("the client's writer failed");
    }
  }
}
