package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.util.Optional;

/** A durable map from strings to JSON texts. The object is an immutable view, safe for all threads. */
public final class SharedMap {
  /**
   * A value as it was read or written.
   *
   * @param json the value
   * @param version rises with every write of the key
   */
  public record Entry(String json, long version) {}

  private final Supervisor supervisor;
  private final String name;
  private final Long version;
  private final RecordLock lock;

  SharedMap(Supervisor supervisor, String name, Long version, RecordLock lock) {
    this.supervisor = supervisor;
    this.name = name;
    this.version = version;
    this.lock = lock;
  }

  /** {@return a view whose writes fail with {@code CONFLICT} unless the key has this version} 0 means absent. */
  public SharedMap ifVersion(long expected) {
    return new SharedMap(supervisor, name, expected, lock);
  }

  /** {@return a view whose writes the supervisor refuses, with {@code LOCK_LOST}, once a lock of one key is lost} */
  public SharedMap guardedBy(RecordLock guard) {
    if (guard.size() != 1) {
      throw new SupervisorException(Code.INVALID, "a write is guarded by a lock of one key, not " + guard.size());
    }
    return new SharedMap(supervisor, name, version, guard);
  }

  /** {@return the key's entry, if it has one} It takes no lock. */
  public Optional<Entry> get(String key) {
    return supervisor.find("map/get", params(key)).map(SharedMap::entry);
  }

  /** {@return the entry, once the value is stored} */
  public Entry put(String key, String json) {
    return entry(supervisor.call("map/put", guarded(key).set("value", Json.parseValue(json))));
  }

  /** {@return the entry, once a JSON merge patch (RFC 7396) is applied to it and stored} */
  public Entry patch(String key, String json) {
    return entry(supervisor.call("map/patch", guarded(key).set("value", Json.parseValue(json))));
  }

  /** {@return whether there was such a key to delete} */
  public boolean delete(String key) {
    return supervisor.find("map/delete", guarded(key)).isPresent();
  }

  private ObjectNode params(String key) {
    return Json.object().put("map", name).put("key", key);
  }

  private ObjectNode guarded(String key) {
    ObjectNode params = params(key);
    if (version != null) {
      params.put("version", version);
    }
    if (lock != null) {
      Hold hold = lock.guard();
      params.put("lock", hold.key).put("token", hold.token);
    }
    return params;
  }

  private static Entry entry(JsonNode reply) {
    return new Entry(reply.path("value").toString(), reply.path("version").asLong());
  }
}
