package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * FWD's tree of settings. A path is like {@code /server/default/cluster-mode}. The object is an immutable view, safe for
 * all threads.
 */
public final class Directory {
  /**
   * A node as it was read.
   *
   * @param name the last part of its path
   * @param type its class in the file, such as {@code boolean}
   * @param attributes its attributes in order; a name may repeat
   * @param children how many it has
   */
  public record Node(String name, String type, List<Map.Entry<String, String>> attributes, int children) {
    /** {@return its first attribute named value} A boolean's is TRUE or FALSE. */
    public Optional<String> value() {
      return attributes.stream().filter(a -> a.getKey().equals("value")).map(Map.Entry::getValue).findFirst();
    }
  }

  /**
   * The outcome of a read.
   *
   * @param <T> what was read
   * @param result the node or nodes
   * @param version that of the whole directory
   * @param stale whether it came from this node's copy, which may lack changes
   */
  public record Read<T>(T result, long version, boolean stale) {}

  private final Link link;
  private final Long version;
  private final Session session;

  Directory(Link link, Long version, Session session) {
    this.link = link;
    this.version = version;
    this.session = session;
  }

  /** {@return a view whose writes fail with {@code CONFLICT} unless the whole directory is at this version} */
  public Directory ifVersion(long expected) {
    return new Directory(link, expected, session);
  }

  /** {@return a view that takes locks for a session and writes under them} Under a lost one, that is {@code LOCK_LOST}. */
  public Directory in(Session holder) {
    return new Directory(link, version, Objects.requireNonNull(holder));
  }

  /**
   * {@return the node at a path}
   *
   * @throws SupervisorException {@code NOT_FOUND} if there is none
   */
  public Read<Node> get(String path) {
    JsonNode reply = link.connection().call("directory/get", Json.object().put("path", path));
    return read(node(reply), reply);
  }

  /** {@return a node's children, in order} */
  public Read<List<Node>> list(String path) {
    JsonNode reply = link.connection().call("directory/list", Json.object().put("path", path));
    List<Node> nodes = new ArrayList<>();
    reply.path("nodes").forEach(child -> nodes.add(node(child)));
    return read(List.copyOf(nodes), reply);
  }

  /** {@return the new version, once the value is set} */
  public long set(String path, String value) {
    return apply(List.of(DirectoryEdit.set(path, value)));
  }

  /** {@return the new version, once the node and all below it are removed} */
  public long delete(String path) {
    return apply(List.of(DirectoryEdit.delete(path)));
  }

  /** {@return the new version, once all of the edits are made} If one fails, none is made. */
  public long apply(List<DirectoryEdit> edits) {
    ObjectNode params = session == null ? Json.object() : session.params();
    ArrayNode changes = params.putArray("changes");
    edits.forEach(edit -> changes.add(edit.json));
    if (version != null) {
      params.put("version", version);
    }
    Connection connection = session == null ? link.connection() : session.connection;
    return connection.call("directory/batch", params).path("version").asLong();
  }

  /**
   * {@return an exclusive lock on a path and all below it, for the session given to {@link #in}}
   *
   * @param wait zero does not wait, and a negative one waits for ever
   * @throws SupervisorException {@code LOCKED} or {@code TIMEOUT}, or {@code CONFLICT} if the session has locked this path
   */
  public DirectoryLock lock(String path, Duration wait) throws InterruptedException {
    return DirectoryLock.acquire(holder(), path, "exclusive", wait);
  }

  /** {@return a lock like that of {@link #lock}, but one that coexists with other shares} */
  public DirectoryLock share(String path, Duration wait) throws InterruptedException {
    return DirectoryLock.acquire(holder(), path, "share", wait);
  }

  /**
   * {@return the registration of a listener for the paths that change, on any node} Each stands for all below it. Several
   * changes may come as one, and {@code "/"} comes if some may have been missed.
   */
  public Registration onChange(Consumer<Set<String>> listener) {
    return link.subscribe(new DirectoryWatch(Objects.requireNonNull(listener), link.callbacks));
  }

  private Session holder() {
    if (session == null) {
      throw new SupervisorException(Code.INVALID, "a directory lock belongs to a session: use directory().in(session)");
    }
    return session;
  }

  private static <T> Read<T> read(T result, JsonNode reply) {
    return new Read<>(result, reply.path("version").asLong(), reply.path("stale").asBoolean());
  }

  private static Node node(JsonNode json) {
    List<Map.Entry<String, String>> attributes = new ArrayList<>();
    json.path("attributes").forEach(a -> attributes.add(Map.entry(a.path("name").asText(), a.path("value").asText())));
    return new Node(json.path("name").asText(), json.path("class").asText(), List.copyOf(attributes), json.path("children").asInt());
  }
}
