package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Opens and adopts the sessions that outlive the app, and keeps those alive that have a ttl. */
final class DurableSessions {
  /** Four times the pause between two calls of keepAlive. */
  private static final Duration MIN_TTL = Duration.ofSeconds(1);

  private record Keepalive(long intervalNanos, long sentNanos) {}

  private final Sessions sessions;
  private final Map<Session, Keepalive> keepalives = new ConcurrentHashMap<>();

  DurableSessions(Sessions sessions) {
    this.sessions = sessions;
  }

  Session open(Connection connection, String name, Duration ttl) {
    if (!ttl.isZero() && ttl.compareTo(MIN_TTL) < 0) {
      throw new SupervisorException(Code.INVALID, "the ttl is " + ttl + ": give at least a second, or zero for none");
    }
    double seconds = Json.seconds(ttl);
    ObjectNode params = Json.object().put("name", name).put("durable", true).put("ttl", seconds);
    return connection.await(
        connection.send("session/open", params, result -> enter(connection, result, seconds)), Connection.CALL_TIMEOUT);
  }

  List<AdoptedSession> adopt(Connection connection, String name) {
    return connection.await(connection.send("session/adopt", Json.object().put("name", name), result -> {
      List<AdoptedSession> adopted = new ArrayList<>();
      result.path("sessions").forEach(legacy -> adopted.add(inherit(connection, legacy)));
      return Collections.unmodifiableList(adopted);
    }), Connection.CALL_TIMEOUT);
  }

  private AdoptedSession inherit(Connection connection, JsonNode legacy) {
    Session session = enter(connection, legacy, legacy.path("ttl").asDouble());
    Map<String, RecordLock> locks = new LinkedHashMap<>();
    for (JsonNode held : legacy.path("locks")) {
      boolean share = held.path("mode").asText().equals("share");
      String key = held.path("key").asText();
      String prefix = held.path("prefix").asText();
      long token = held.path("token").asLong();
      if (prefix.isEmpty()) {
        locks.put(key, session.locks.inherit(share ? LockRequest.share(key) : LockRequest.exclusive(key), token));
      } else {
        locks.put(prefix + "*",
            session.locks.inherit(share ? LockRequest.sharePrefix(prefix) : LockRequest.exclusivePrefix(prefix), token));
      }
    }
    return new AdoptedSession(session, legacy.path("name").asText(), Collections.unmodifiableMap(locks));
  }

  private Session enter(Connection connection, JsonNode reply, double ttlSeconds) {
    Session session = sessions.enter(connection, reply.path("session").asText());
    if (ttlSeconds > 0) {
      keepalives.put(session, new Keepalive((long) (ttlSeconds * 1e9 / 4), System.nanoTime()));
    }
    return session;
  }

  void keepAlive() {
    long now = System.nanoTime();
    keepalives.forEach((session, last) -> {
      if (!session.isOpen()) {
        keepalives.remove(session);
      } else if (now - last.sentNanos() >= last.intervalNanos()) {
        keepalives.put(session, new Keepalive(last.intervalNanos(), now));
        session.connection.send("session/keepalive", session.params());
      }
    });
  }
}
