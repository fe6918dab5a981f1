package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** What {@link Session#lock(LockRequest)} asks for. It is immutable: each method returns a changed copy. */
public final class LockRequest {
  private static final Duration DEFAULT_WAIT = Duration.ofMinutes(30);
  private static final Duration FOR_EVER = Duration.ofSeconds(-1);
  private static final long LONGEST_WAIT_DAYS = 36_500;

  final List<Hold.Name> names;
  final Hold.Mode mode;
  final Duration wait;
  private final String pool;
  private final String table;

  private LockRequest(List<Hold.Name> names, Hold.Mode mode, Duration wait, String pool, String table) {
    this.names = names;
    this.mode = mode;
    this.wait = wait;
    this.pool = pool;
    this.table = table;
  }

  /** {@return a request that excludes everyone else from all the keys, or from none, and waits up to 30 minutes} */
  public static LockRequest exclusive(String... keys) {
    return new LockRequest(checked(false, keys), Hold.Mode.EXCLUSIVE, DEFAULT_WAIT, "", "");
  }

  /** {@return a request like {@link #exclusive}, but one that coexists with other shares} */
  public static LockRequest share(String... keys) {
    return new LockRequest(checked(false, keys), Hold.Mode.SHARE, DEFAULT_WAIT, "", "");
  }

  /**
   * {@return a request that excludes everyone else from every key that starts with a text} While the session holds it, its locks
   * on such keys need no call. They have its token, keep it held until they end, and are lost with it.
   */
  public static LockRequest exclusivePrefix(String prefix) {
    return new LockRequest(checked(true, prefix), Hold.Mode.EXCLUSIVE, DEFAULT_WAIT, "", "");
  }

  /** {@return a request like {@link #exclusivePrefix}, for a share} An exclusive lock beneath it is a {@code CONFLICT}. */
  public static LockRequest sharePrefix(String prefix) {
    return new LockRequest(checked(true, prefix), Hold.Mode.SHARE, DEFAULT_WAIT, "", "");
  }

  /** {@return this request with another limit on its wait} Zero does not wait, and a negative one waits for ever. */
  public LockRequest waiting(Duration limit) {
    boolean endless = limit.isNegative() || limit.toDays() > LONGEST_WAIT_DAYS;
    return new LockRequest(names, mode, endless ? FOR_EVER : limit, pool, table);
  }

  /** {@return this request in a named pool, whose timeout takes the lock back} */
  public LockRequest pool(String name) {
    return new LockRequest(names, mode, wait, Objects.requireNonNull(name), table);
  }

  /** {@return this request with the table that the meta tables show it under} */
  public LockRequest table(String name) {
    return new LockRequest(names, mode, wait, pool, Objects.requireNonNull(name));
  }

  boolean isPrefix() {
    return names.get(0).prefix();
  }

  ObjectNode addOptions(ObjectNode params) {
    return params.put("wait", Json.seconds(wait)).put("pool", pool).put("table", table);
  }

  private static List<Hold.Name> checked(boolean prefix, String... texts) {
    if (texts.length == 0) {
      throw new SupervisorException(Code.INVALID, "a lock needs at least one key");
    }
    Set<Hold.Name> names = new LinkedHashSet<>();
    for (String text : texts) {
      byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
      // The supervisor would know such a key by another name, and its loss would go unnoticed.
      if (!new String(bytes, StandardCharsets.UTF_8).equals(text)) {
        throw new SupervisorException(Code.INVALID, "a lock's key has half of a surrogate pair");
      }
      names.add(new Hold.Name(text, prefix));
    }
    return List.copyOf(names);
  }
}
