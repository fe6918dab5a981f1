package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;

/** A client's open sessions, the threads that they belong to, and who hears of their losses. */
final class Sessions {
  final List<Consumer<LockLoss>> lossListeners = new CopyOnWriteArrayList<>();

  private static final int MAX_NAME = 200;

  /** A thread's sessions, the latest first; its open locks by their {@link Lock}; and whether it has tried JNDI. */
  record OfThread(Deque<Session> sessions, Map<Lock, Deque<RecordLock>> locks, AtomicBoolean lookedUp) {}

  private final Link link;
  private final Map<String, Session> byId = new ConcurrentHashMap<>();
  // Not a ThreadLocal, which a server's pooled threads would keep past the app's undeployment.
  private final Map<Thread, OfThread> byThread = new ConcurrentHashMap<>();

  Sessions(Link link) {
    this.link = link;
  }

  Session open(String name) {
    Connection connection = link.connection();
    return connection.await(connection.send("session/open", Json.object().put("name", name),
        result -> enter(connection, result.path("session").asText())), Connection.CALL_TIMEOUT);
  }

  /** Is called on the reader thread, so that no event of the session is missed. */
  Session enter(Connection connection, String id) {
    Session session = new Session(link, connection, id);
    byId.put(id, session);
    return session;
  }

  Session current() {
    Deque<Session> stack = ofThread().sessions;
    while (!stack.isEmpty() && !stack.peek().isOpen()) {
      stack.pop();
    }
    return stack.isEmpty() ? push() : stack.peek();
  }

  /** Opens a session that is the calling thread's until it ends, and hides the one that the thread had. */
  Session push() {
    String name = Thread.currentThread().getName();
    Session session = open(name.substring(0, Math.min(name.length(), MAX_NAME)));
    ofThread().sessions.push(session);
    return session;
  }

  OfThread ofThread() {
    return byThread.computeIfAbsent(Thread.currentThread(),
        thread -> new OfThread(new ArrayDeque<>(1), new HashMap<>(), new AtomicBoolean()));
  }

  void remove(Session session) {
    byId.remove(session.id(), session); // A durable one may have been adopted since.
  }

  void closeThoseOfDeadThreads() {
    byThread.forEach((thread, own) -> {
      if (thread.isAlive()) {
        return;
      }
      byThread.remove(thread);
      for (Session session : own.sessions) {
        session.forget();
        session.connection.send("session/close", session.params());
      }
    });
  }

  void lockLost(JsonNode event) {
    Session session = byId.get(event.path("session").asText());
    if (session != null) {
      String reason = event.path("reason").asText();
      List<Hold.Name> names = event.has("prefix")
          ? List.of(new Hold.Name(event.get("prefix").asText(), true))
          : Json.keysOf(event).stream().map(Hold.Name::key).toList();
      reportLoss(session, session.locks.lose(names, reason), reason);
    }
  }

  void directoryLockLost(JsonNode event) {
    Session session = byId.get(event.path("session").asText());
    if (session != null) {
      String path = event.path("path").asText();
      reportLoss(session, DirectoryLock.lose(session, path::equals), "the directory lock expired");
    }
  }

  void broken(Connection connection, String reason) {
    byId.values().stream().filter(session -> session.connection == connection).forEach(session -> session.fail(reason));
  }

  void reportLoss(Session session, List<String> keys, String reason) {
    for (String key : keys) {
      LockLoss loss = new LockLoss(session, key, reason);
      lossListeners.forEach(listener -> link.callbacks.execute(() -> listener.accept(loss)));
    }
  }
}
