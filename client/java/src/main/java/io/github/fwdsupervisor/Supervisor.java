package io.github.fwdsupervisor;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.function.Consumer;
import javax.sql.XAConnection;

/**
 * The app's link to its supervisor. One serves all threads. If the connection breaks, every session ends and loses its
 * locks; the next new session or map call connects again, and listeners are registered again.
 */
public final class Supervisor implements AutoCloseable {
  final Link link;

  private final XaLedger ledger;

  Supervisor(Link link) {
    this.link = link;
    this.ledger = new XaLedger(link);
  }

  /** {@return a link to the supervisor that {@code FWDSUPERVISOR_SOCKET} names} It tries for 10 seconds. */
  public static Supervisor connect() {
    return builder().connect();
  }

  /**
   * {@return a link to the supervisor at a socket}
   *
   * @param timeout how long to keep trying, now and at each reconnection; an interrupt also ends the tries
   * @throws SupervisorException {@code UNAVAILABLE} if no supervisor answered
   */
  public static Supervisor connect(Path socket, Duration timeout) {
    return builder().socket(socket).timeout(timeout).connect();
  }

  /** {@return the options of a link, at their defaults} */
  public static SupervisorBuilder builder() {
    return new SupervisorBuilder();
  }

  /** {@return the server's state, as the supervisor last told it} It makes no call, so a loop can ask at every step. */
  public State state() {
    return link.connection().state();
  }

  /** {@return whether the server takes work, which is what {@code /readyz} says} */
  public boolean isReady() {
    return link.connection().call("status", Json.object()).path("ready").asBoolean();
  }

  /**
   * {@return a key's exclusive lock, which is reentrant and belongs to the thread that takes it} It is taken in that thread's
   * {@link #session()}, and has no conditions. {@code unlock} throws {@code LOCK_LOST} if it was not held all along, and a wait
   * that could never end throws {@code DEADLOCK}.
   */
  public Lock getLock(String key) {
    return new ReentrantKeyLock(link.sessions, Objects.requireNonNull(key), true);
  }

  /** {@return a key's share as the read lock, and {@link #getLock} as the write lock} A reader may upgrade. */
  public ReadWriteLock getReadWriteLock(String key) {
    return new ReentrantKeyLock.Pair(new ReentrantKeyLock(link.sessions, key, false), getLock(key));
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
    return new SharedMap(link, name, null, null, null);
  }

  /** {@return the directory, FWD's tree of settings} */
  public Directory directory() {
    return new Directory(link, null, null);
  }

  /** Tells other apps' listeners to drop these keys of a cache, or all if none is given. Call it before the lock is freed. */
  public void invalidate(String cache, String... keys) {
    link.connection().call("cache/invalidate", Json.withKeys(Json.object().put("cache", cache), List.of(keys)));
  }

  /**
   * {@return the registration of a listener for a cache} It does not hear this app's own invalidations. A grant waits up to a second
   * for it to handle those that came before.
   */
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
}
