package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** A durable map from strings to JSON texts. The object is an immutable view, safe for all threads. */
public final class SharedMap {
  /**
   * A value as it was read or written.
   *
   * @param json the value
   * @param version rises with every write of the key
   */
  public record Entry(String json, long version) {}

  private final Link link;
  private final String name;
  private final Long version;
  private final RecordLock lock;
  private final Duration ttl;

  SharedMap(Link link, String name, Long version, RecordLock lock, Duration ttl) {
    this.link = link;
    this.name = name;
    this.version = version;
    this.lock = lock;
    this.ttl = ttl;
  }

  /** {@return a view whose writes fail with {@code CONFLICT} unless the key has this version} 0 means absent. */
  public SharedMap ifVersion(long expected) {
    return new SharedMap(link, name, expected, lock, ttl);
  }

  /** {@return a view whose writes the supervisor refuses, with {@code LOCK_LOST}, once any key of a lock is lost} */
  public SharedMap guardedBy(RecordLock guard) {
    return new SharedMap(link, name, version, Objects.requireNonNull(guard), ttl);
  }

  /**
   * {@return a view whose puts and patches have the entry deleted after a time} Without one, a put makes the entry permanent, and a
   * patch keeps its deadline.
   */
  public SharedMap withTtl(Duration timeToLive) {
    return new SharedMap(link, name, version, lock, Objects.requireNonNull(timeToLive));
  }

  /** {@return how many keys the map has} */
  public long size() {
    return call("map/size", Json.object().put("map", name)).path("size").asLong();
  }

  /** {@return the entries whose keys start with a text, in the order of the keys' bytes} They are fetched a page at a time. */
  public Stream<Map.Entry<String, Entry>> list(String prefix) {
    Function<String, JsonNode> page =
        cursor -> call("map/list", Json.object().put("map", name).put("prefix", prefix).put("cursor", cursor));
    return Stream.iterate(page.apply(""), Objects::nonNull, last -> last.has("next") ? page.apply(last.get("next").asText()) : null)
        .flatMap(reply -> StreamSupport.stream(reply.path("entries").spliterator(), false))
        .map(row -> Map.entry(row.path("key").asText(), entry(row)));
  }

  /** {@return how long the key's entry has left, if it exists and is not permanent} */
  public Optional<Duration> ttl(String key) {
    return link.find("map/get", params(key)).map(reply -> reply.get("ttl")).map(left -> Duration.ofMillis((long) (left.asDouble() * 1000)));
  }

  /** {@return the key's entry, if it has one} It takes no lock. */
  public Optional<Entry> get(String key) {
    return link.find("map/get", params(key)).map(SharedMap::entry);
  }

  /** {@return the entry, once the value is stored} */
  public Entry put(String key, String json) {
    return entry(call("map/put", write(key, json)));
  }

  /** {@return the entry, once a JSON merge patch (RFC 7396) is applied to it and stored} */
  public Entry patch(String key, String json) {
    return entry(call("map/patch", write(key, json)));
  }

  /** {@return whether there was such a key to delete} */
  public boolean delete(String key) {
    return link.find("map/delete", guarded(key)).isPresent();
  }

  private JsonNode call(String op, ObjectNode params) {
    return link.connection().call(op, params);
  }

  private ObjectNode write(String key, String json) {
    ObjectNode params = guarded(key).set("value", Json.parseValue(json));
    return ttl == null ? params : params.put("ttl", Json.seconds(ttl));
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
      lock.guard(params);
    }
    return params;
  }

  private static Entry entry(JsonNode reply) {
    return new Entry(reply.path("value").toString(), reply.path("version").asLong());
  }
}
