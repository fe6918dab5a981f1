package io.github.fwdsupervisor;

import io.github.fwdsupervisor.SupervisorException.Code;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Supplier;
import javax.sql.DataSource;

/** The options of a {@link Supervisor}. */
public final class SupervisorBuilder {
  /** The system property that names the socket, ahead of {@code FWDSUPERVISOR_SOCKET}. */
  public static final String SOCKET_PROPERTY = "fwdsupervisor.socket";

  static final String HOW_TO_START = "Start the app under one, with `fwdsupervisor run -- java ...`. For an IDE, run "
      + "`fwdsupervisor run --socket /tmp/fwd.sock -- sleep infinity` and give the app -D" + SOCKET_PROPERTY + "=/tmp/fwd.sock. "
      + "In a test, use @ExtendWith(SupervisorExtension.class).";

  Path socket;
  Duration timeout = Duration.ofSeconds(10);
  /** Null leaves it to the agent's presence. */
  Boolean joinsTransactions;
  Supplier<Object> jtaTransaction;
  boolean releasesWithoutWaiting;
  DataSource database;

  SupervisorBuilder() {}

  /** {@return this, with the supervisor's socket} By default {@value #SOCKET_PROPERTY} or the environment names it. */
  public SupervisorBuilder socket(Path path) {
    socket = Objects.requireNonNull(path);
    return this;
  }

  /** {@return this, with how long to keep trying to connect, now and at each reconnection} The default is 10 seconds. */
  public SupervisorBuilder timeout(Duration limit) {
    timeout = limit.isNegative() ? Duration.ZERO : limit;
    return this;
  }

  /**
   * {@return this, with whether locks join the app's own transactions} A lock that is taken or closed while its thread has
   * a transaction then lasts at least to that transaction's end, and its loss rolls the transaction back.
   *
   * <p>The client sees Spring's transactions, JTA's through JNDI, and under the Java agent all of JTA and JDBC. By default locks
   * join under the agent; without it they do not, and the first that should have is logged.
   */
  public SupervisorBuilder joinTransactions(boolean join) {
    joinsTransactions = join;
    return this;
  }

  /**
   * {@return this, with locks that join the transactions of a JTA manager that is not in JNDI}
   *
   * @param manager a {@code TransactionManager}, of {@code jakarta} or {@code javax}
   */
  public SupervisorBuilder joinTransactionsOf(Object manager) {
    jtaTransaction = JtaTransactions.currentOf(manager);
    return joinTransactions(true);
  }

  /**
   * {@return this, with whether closing a lock returns before the supervisor has freed it} The release still comes before
   * this client's next call. If it fails, the session ends and loses its other locks.
   */
  public SupervisorBuilder releaseWithoutWaiting(boolean release) {
    releasesWithoutWaiting = release;
    return this;
  }

  /**
   * {@return this, with a PostgreSQL that the client asks about commits that an app has died in} Their locks are freed once it
   * shows that the commit has ended. It does the job of the supervisor's {@code --app-database}.
   *
   * @param source not the app's pool, which the threads that wait for those locks may have emptied
   */
  public SupervisorBuilder settleThrough(DataSource source) {
    database = Objects.requireNonNull(source);
    return this;
  }

  /**
   * {@return a link to the supervisor}
   *
   * @throws SupervisorException {@code UNAVAILABLE} if no supervisor answered; an interrupt also ends the tries
   */
  public Supervisor connect() {
    Link link = new Link(socket == null ? defaultSocket() : socket, this);
    link.start();
    return new Supervisor(link);
  }

  private static Path defaultSocket() {
    String named = System.getProperty(SOCKET_PROPERTY, System.getenv("FWDSUPERVISOR_SOCKET"));
    if (named == null || named.isEmpty()) {
      throw new SupervisorException(Code.UNAVAILABLE, "there is no supervisor: FWDSUPERVISOR_SOCKET is not set. " + HOW_TO_START);
    }
    return Path.of(named);
  }
}
