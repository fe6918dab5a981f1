package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import javax.sql.XAConnection;

/**
 * The app's link to its supervisor. One serves all threads. If the connection breaks, every session ends and loses its
 * locks; the next new session or map call connects again, and listeners are registered again.
 */
public final class Supervisor implements AutoCloseable {
  private static final String SOCKET_VARIABLE = "FWDSUPERVISOR_SOCKET";
  private static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(10);

  private final Link link;
  private final XaLedger ledger;

  private Supervisor(Link link) {
    this.link = link;
    this.ledger = new XaLedger(this, link.sessions);
  }

  /** {@return a link to the supervisor that {@code FWDSUPERVISOR_SOCKET} names} It tries for 10 seconds. */
  public static Supervisor connect() {
    String socket = System.getenv(SOCKET_VARIABLE);
    if (socket == null || socket.isEmpty()) {
      throw new SupervisorException(Code.UNAVAILABLE, SOCKET_VARIABLE + " is not set: start the app with fwdsupervisor run");
    }
    return connect(Path.of(socket), CONNECT_TIMEOUT);
  }

  /**
   * {@return a link to the supervisor at a socket}
   *
   * @param timeout how long to keep trying, now and at each reconnection; an interrupt also ends the tries
   * @throws SupervisorException {@code UNAVAILABLE} if no supervisor answered
   */
  public static Supervisor connect(Path socket, Duration timeout) {
    Link link = new Link(Objects.requireNonNull(socket), timeout.isNegative() ? Duration.ZERO : timeout);
    link.start();
    return new Supervisor(link);
  }

  /**
   * {@return the calling thread's session} It is opened at first use and again after it has ended, and is closed soon
   * after the thread dies.
   */
  public Session session() {
    return link.sessions.current();
  }

  /** {@return a new session that belongs to no thread, and that the caller must close} */
  public Session openSession(String name) {
    return link.sessions.open(name);
  }

  /**
   * {@return a new session that outlives this app, for the next one in its standby group to adopt} Leave it and its locks
   * open at exit. Outside a group, or on a backup, it is an ordinary session.
   *
   * @param ttl how long it lasts with no app to keep it alive: at least a second, or zero for ever
   */
  public Session openDurableSession(String name, Duration ttl) {
    return link.durables.open(link.connection(), name, ttl);
  }

  /** {@return the durable sessions that this member has inherited and no client has, oldest first} */
  public List<AdoptedSession> adoptSessions() {
    return adoptSessions("");
  }

  /** {@return those of {@link #adoptSessions()} that have this name} The others are left for other clients. */
  public List<AdoptedSession> adoptSessions(String name) {
    return link.durables.adopt(link.connection(), name);
  }

  /** {@return the map of that name} It need not be created. */
  public SharedMap map(String name) {
    return new SharedMap(this, name, null, null);
  }

  /** {@return the directory, FWD's tree of settings} */
  public Directory directory() {
    return new Directory(link, null, null);
  }

  /** Tells the other members' listeners to drop these keys of a cache, or all of it if no key is given. */
  public void invalidate(String cache, String... keys) {
    call("cache/invalidate", Json.withKeys(Json.object().put("cache", cache), List.of(keys)));
  }

  /** {@return the registration of a listener for a cache} It does not hear this member's own invalidations. */
  public Registration onInvalidate(String cache, CacheListener listener) {
    return link.subscribe(new CacheSubscription(cache, Objects.requireNonNull(listener), link.callbacks));
  }

  /** {@return the registration of a listener for each key or directory path that a session of this link loses} */
  public Registration onLockLost(Consumer<LockLoss> listener) {
    link.sessions.lossListeners.add(Objects.requireNonNull(listener));
    return () -> link.sessions.lossListeners.remove(listener);
  }

  /**
   * {@return the registration of a hook that drains wait for, and that reports list under this name}
   *
   * @throws SupervisorException {@code SUSPENDED} if a drain is under way
   */
  public Registration onSuspend(String name, SuspendListener listener) {
    return link.subscribe(new SuspendHook(link.sessions, name, Objects.requireNonNull(listener)));
  }

  /**
   * {@return a database connection whose XA transactions the supervisor knows of} Give it to a JTA transaction manager
   * in place of the original, for recovery too.
   *
   * <p>When a transaction first enlists such a connection, a {@link Transaction} begins in the thread's session. It is
   * in doubt from before the database prepares until after the database has committed or rolled back. If it has lost a
   * lock, the database is rolled back.
   *
   * @param database names the database, in the same way in every run of the app
   */
  public XAConnection track(String database, XAConnection connection) {
    return new TrackedConnection(ledger, Objects.requireNonNull(database), Objects.requireNonNull(connection));
  }

  /** Ends all sessions, which lose any locks that they still hold, and stops the client's threads. */
  @Override
  public void close() {
    link.close();
  }

  /** Runs an operation that needs no session. */
  JsonNode call(String op, ObjectNode params) {
    return link.connection().call(op, params);
  }

  /** Like call, but NOT_FOUND is no error. */
  Optional<JsonNode> find(String op, ObjectNode params) {
    try {
      return Optional.of(call(op, params));
    } catch (SupervisorException e) {
      if (e.code() == Code.NOT_FOUND) {
        return Optional.empty();
      }
      throw e;
    }
  }
}
