package io.github.fwdsupervisor.agent;

import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** Admits HTTP requests, for the sites of all servers. */
final class Requests {
  static final int UNAVAILABLE = 503;
  static final Map<String, String> REFUSAL_HEADERS = Map.of("Retry-After", "1", "Connection", "close");

  private final Ledger ledger;
  private final List<String> passPaths;
  private final Link link;
  /** Those that outlive the call in which they came, by the server's own object. */
  private final Map<Object, Admitted> lasting = new ConcurrentHashMap<>();

  /** One server's view of a request. Each method is called only when its answer is needed. */
  interface Exchange {
    /** As it came, without the query. */
    String path();

    /** Null unless the connection is TCP. */
    InetSocketAddress client();

    InetSocketAddress server();

    /** Of the reply; may be null. */
    String contentType();

    /** Answers 503. */
    void refuse() throws Exception;
  }

  /** A request that the app may serve. */
  final class Admitted {
    private final Work work;
    private final Exchange exchange;

    private Admitted(Work work, Exchange exchange) {
      this.work = work;
      this.exchange = exchange;
      Caller.current().inRequest = true;
    }

    /** Keeps it under way until {@link Requests#complete} is called with the key. */
    void lastUntil(Object key) {
      ledger.takeOver(work, 1);
      complete(key); // of an earlier request, for which the server has used the same object
      lasting.put(key, this);
      // An event stream has no end to wait for.
      work.isOver = () -> String.valueOf(exchange.contentType()).startsWith("text/event-stream") && lasting.remove(key, this);
    }

    /** Is for the end of each call in which a thread has served it. */
    void leave() {
      Caller.current().inRequest = false;
      ledger.putDown(work);
      ledger.end(work);
    }
  }

  Requests(Ledger ledger, List<String> passPaths, Link link) {
    this.ledger = ledger;
    this.passPaths = passPaths;
    this.link = link;
  }

  /** Returns null if it has refused the request. */
  Admitted admit(Exchange exchange) throws Exception {
    if (!passPaths.isEmpty() && passes(exchange.path())) {
      return new Admitted(ledger.adopt(Kind.PASSED, null), exchange);
    }
    Work work = ledger.tryBegin(Kind.REQUEST, null);
    if (work != null) {
      return new Admitted(work, exchange);
    }
    InetSocketAddress client = exchange.client();
    InetSocketAddress server = exchange.server();
    boolean isLocal = client != null && (client.getAddress().isLoopbackAddress() || client.getAddress().equals(server.getAddress()));
    Optional<Boolean> isOwn = isLocal ? link.isOwn(client, server) : Optional.of(false);
    if (isOwn.isEmpty()) {
      // With no answer it is counted, for as long as the stop can still wait for it.
      work = ledger.adoptBeforeStop(Kind.REQUEST);
    } else if (isOwn.get()) {
      work = ledger.adopt(Kind.PASSED, null);
    }
    if (work != null) {
      return new Admitted(work, exchange);
    }
    exchange.refuse();
    return null;
  }

  /** Has this thread go on with a lasting request. Returns null if there is none. */
  Admitted reenter(Object key) {
    Admitted admitted = lasting.get(key);
    if (admitted == null || !ledger.takeOver(admitted.work, 1)) {
      return null;
    }
    Caller.current().inRequest = true;
    return admitted;
  }

  void complete(Object key) {
    Admitted admitted = lasting.isEmpty() ? null : lasting.remove(key);
    if (admitted != null) {
      ledger.end(admitted.work);
    }
  }

  /** Servers disagree on where a path with ".." or an escaped dot leads, so none passes. */
  private boolean passes(String path) {
    boolean covered = passPaths.stream().anyMatch(prefix -> path.equals(prefix) || path.startsWith(prefix + "/"));
    return covered && Arrays.stream(new String[] {"..", "%2e", "%2E"}).noneMatch(path::contains);
  }
}
