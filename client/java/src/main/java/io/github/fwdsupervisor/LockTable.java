package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.Hold.Mode;
import io.github.fwdsupervisor.Hold.Name;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;

/**
 * A session's locks. The supervisor knows one mode for each key, and the counting is done here. A lock beneath a prefix is
 * one more count of that prefix.
 *
 * <p>Requests are sent under the monitor, so that they keep their order with the changes here, and awaited outside it,
 * because the reader thread needs it.
 */
final class LockTable {
  private final Session session;
  private final Connection connection;
  private final Map<Name, Hold> holds = new HashMap<>();
  private final Prefixes prefixes = new Prefixes();
  private Transaction active;

  /** The names of the acquire under way. A release would undo it, so those that need one are put off. */
  private Set<Name> wanted = Set.of();
  private final Set<Name> putOff = new HashSet<>();

  LockTable(Session session, Connection connection) {
    this.session = session;
    this.connection = connection;
  }

  synchronized Transaction active() {
    return active;
  }

  /** The supervisor makes a session's prefixes part of each transaction that it begins. */
  synchronized void activate(Transaction tx) {
    active = tx;
    prefixes.all().stream().filter(prefix -> prefix.transactions == 0 && !prefix.inDoubt).forEach(prefix -> attach(tx, prefix));
    tx.holds.forEach(hold -> hold.inDoubt = false);
  }

  /** Sends op, after which acquires no longer belong to tx. */
  synchronized Future<JsonNode> deactivate(Transaction tx, String op, ObjectNode params) {
    leave(tx);
    return connection.send(op, params);
  }

  private void leave(Transaction tx) {
    if (active != tx) {
      return;
    }
    active = null;
    for (Hold hold : tx.holds) {
      hold.inTransaction = Mode.NONE;
      hold.inDoubt = !tx.coversOneCommit;
    }
  }

  /** Returns with the interrupt flag set if the grant came before the wait could be cancelled. */
  RecordLock acquire(LockRequest request) throws InterruptedException {
    List<Hold> held = new ArrayList<>();
    Transaction tx;
    Future<List<Hold>> grant;
    Map<Hold, Mode> pinned;
    synchronized (this) {
      if (!wanted.isEmpty()) {
        throw new SupervisorException(Code.CONFLICT, "session " + session.id() + " is waiting for a lock on another thread");
      }
      tx = active;
      List<Name> missing = findHeld(request, held, tx);
      if (missing.isEmpty()) {
        return open(request, held, tx);
      }
      wanted = Set.copyOf(missing);
      ObjectNode params = request.addOptions(params(missing).put("mode", request.mode.text()));
      grant = connection.send("lock/acquire", params, result -> granted(missing, result.path("token").asLong(), tx));
      pinned = pin(request);
    }
    try {
      held.addAll(await(grant, request.wait));
      session.link.callbacks.awaitInvalidations();
      return open(request, held, tx);
    } finally {
      session.awaitReleases(endWait(pinned));
    }
  }

  /** Keeps what the session has of a request's keys through its wait, in which another thread may end a transaction. */
  private Map<Hold, Mode> pin(LockRequest request) {
    Map<Hold, Mode> pinned = new HashMap<>();
    for (Name name : request.names) {
      Hold hold = holds.get(name);
      if (hold != null && hold.kept.mode() != Mode.NONE) {
        pinned.put(hold, hold.kept.mode().allows(request.mode) ? request.mode : Mode.SHARE);
      }
    }
    pinned.forEach((hold, mode) -> hold.kept.add(mode, 1));
    return pinned;
  }

  /** Adds to held what needs no grant, and returns the rest. */
  private List<Name> findHeld(LockRequest request, List<Hold> held, Transaction tx) {
    List<Name> missing = new ArrayList<>();
    for (Name name : request.names) {
      Hold hold = holds.get(name);
      // Asking for less than is kept would be a downgrade.
      if (hold != null && hold.kept.mode().allows(request.mode)) {
        held.add(hold);
      } else {
        missing.add(name);
      }
    }
    Hold prefix = missing.isEmpty() ? null : prefixes.covering(missing, request.mode, tx);
    if (tx != null) {
      held.forEach(hold -> extendTo(tx, hold));
    }
    if (prefix == null) {
      return missing;
    }
    held.add(prefix);
    return List.of();
  }

  /** Has tx hold what the session already keeps. If that is refused, it is because tx cannot commit. */
  private Future<JsonNode> extendTo(Transaction tx, Hold hold) {
    attach(tx, hold);
    return connection.send("lock/acquire", params(List.of(hold.name)).put("mode", hold.kept.mode().text()).put("wait", 0));
  }

  /** Has the active transaction hold these too, unless another has them or they are lost. Returns the replies to await. */
  synchronized List<Future<JsonNode>> extendActive(Collection<Hold> kept) {
    List<Future<JsonNode>> replies = new ArrayList<>();
    for (Hold hold : kept) {
      if (active != null && hold.transactions == 0 && holds.get(hold.name) == hold) {
        replies.add(extendTo(active, hold));
      }
    }
    return replies;
  }

  private static void attach(Transaction tx, Hold hold) {
    if (tx.holds.add(hold)) {
      hold.transactions++;
    }
  }

  private List<Hold> await(Future<List<Hold>> grant, Duration wait) throws InterruptedException {
    try {
      return Threads.await(grant, wait.isNegative() ? wait : wait.plus(Connection.CALL_TIMEOUT));
    } catch (TimeoutException e) {
      throw connection.giveUp();
    } catch (InterruptedException interrupt) {
      connection.send("lock/cancel", session.params());
      try {
        List<Hold> won = connection.await(grant, Connection.CALL_TIMEOUT);
        Thread.currentThread().interrupt();
        return won;
      } catch (SupervisorException cancelled) {
        throw interrupt;
      }
    }
  }

  private synchronized List<Hold> granted(List<Name> names, long token, Transaction tx) {
    List<Hold> granted = new ArrayList<>();
    for (Name name : names) {
      Hold hold = holds.computeIfAbsent(name, Hold::new);
      hold.token = token;
      hold.inDoubt = false;
      if (name.prefix()) {
        prefixes.add(hold);
      }
      if (tx != null) {
        attach(tx, hold);
      }
      putOff.remove(name);
      granted.add(hold);
    }
    return granted;
  }

  private synchronized RecordLock open(LockRequest request, List<Hold> held, Transaction tx) {
    for (Hold hold : held) {
      if (tx == null) {
        hold.kept.add(request.mode, 1);
      }
      if (request.isPrefix() && tx == null) {
        hold.asked.add(request.mode, 1);
      } else if (request.isPrefix()) {
        hold.inTransaction = hold.inTransaction.or(request.mode);
      }
    }
    return new RecordLock(session, request, held, tx);
  }

  /** Records a lock that came with an adopted session. */
  synchronized RecordLock inherit(LockRequest request, long token) {
    return open(request, granted(request.names, token, null), null);
  }

  /** Returns the replies to await. */
  private synchronized List<Future<JsonNode>> endWait(Map<Hold, Mode> pinned) {
    Set<Name> names = wanted;
    wanted = Set.of();
    List<Future<JsonNode>> replies = new ArrayList<>();
    pinned.forEach((hold, mode) -> letGo(hold, mode, replies));
    names.stream().map(holds::get).filter(Objects::nonNull).forEach(this::dropIfUnused);
    putOff.forEach(this::tidy);
    putOff.clear();
    return replies;
  }

  /** Undoes an acquire that was made outside any transaction. Returns the replies to await. */
  synchronized List<Future<JsonNode>> release(LockRequest request, List<Hold> held) {
    List<Future<JsonNode>> replies = new ArrayList<>();
    for (Hold hold : held) {
      if (request.isPrefix()) {
        hold.asked.add(request.mode, -1);
      }
      letGo(hold, request.mode, replies);
    }
    return replies;
  }

  synchronized void letGo(Hold hold, Mode mode, List<Future<JsonNode>> replies) {
    Mode before = hold.kept.mode();
    hold.kept.add(mode, -1);
    Mode keep = hold.kept.mode();
    if (holds.get(hold.name) == hold && keep != before) {
      if (keep == Mode.NONE && session.link.releasesWithoutWaiting) {
        connection.sendWithNext("lock/release", params(List.of(hold.name))).whenComplete((result, failure) -> session.released(failure));
      } else {
        replies.add(lower(hold.name, keep));
      }
      if (keep == Mode.NONE && (hold.transactions > 0 || hold.inDoubt)) {
        lower(hold.name, keep); // The first release only answered the transaction's acquire.
      }
    }
    dropIfUnused(hold);
  }

  /** Forgets the locks of tx. If it is left in doubt, the supervisor keeps them for it. */
  synchronized void transactionEnded(Transaction tx, boolean leftInDoubt) {
    leave(tx);
    for (Hold hold : tx.holds) {
      hold.transactions--;
      hold.inDoubt = leftInDoubt;
      dropIfUnused(hold);
    }
    tx.holds.clear();
  }

  /** Returns those of names that were held. */
  synchronized List<String> lose(Collection<Name> names, String reason) {
    List<String> lost = new ArrayList<>();
    for (Name name : names) {
      Hold hold = holds.remove(name);
      if (hold != null) {
        hold.lost = reason;
        lost.add(name.text());
        tidy(name); // An expiry leaves the share that an upgrade began with.
      }
    }
    return lost;
  }

  synchronized List<String> loseAll(String reason) {
    holds.values().forEach(hold -> hold.lost = reason);
    List<String> lost = holds.keySet().stream().map(Name::text).toList();
    holds.clear();
    return lost;
  }

  synchronized void clear() {
    holds.clear();
  }

  /** Gives up whatever the supervisor may have of name beyond what is counted here. */
  private void tidy(Name name) {
    Hold hold = holds.get(name);
    if (wanted.contains(name)) {
      putOff.add(name);
    } else if (hold == null) {
      lower(name, Mode.NONE);
    } else if (hold.transactions == 0 && hold.kept.mode() == Mode.SHARE) {
      lower(name, Mode.SHARE);
    }
  }

  private void dropIfUnused(Hold hold) {
    if (hold.transactions == 0 && hold.kept.mode() == Mode.NONE && !wanted.contains(hold.name)) {
      holds.remove(hold.name, hold);
      prefixes.remove(hold);
    }
  }

  private Future<JsonNode> lower(Name name, Mode keep) {
    return connection.send("lock/release", params(List.of(name)).put("keep", keep == Mode.SHARE ? "share" : ""));
  }

  private ObjectNode params(List<Name> names) {
    return names.get(0).prefix()
        ? session.params().put("prefix", names.get(0).text())
        : Json.withKeys(session.params(), names.stream().map(Name::text).toList());
  }
}
