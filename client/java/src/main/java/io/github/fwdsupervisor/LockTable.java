package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.Hold.Mode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;

/**
 * A session's locks. The supervisor knows one mode for each key, and the counting is done here.
 *
 * <p>Requests are sent under the monitor, so that they keep their order with the changes here, and awaited outside it,
 * because the reader thread needs it.
 */
final class LockTable {
  private final Connection connection;
  private final String session;
  private final Map<String, Hold> holds = new HashMap<>();
  private Transaction active;

  /** The keys of the acquire under way. A release would undo it, so those that need one are put off. */
  private Set<String> wanted = Set.of();
  private final Set<String> putOff = new HashSet<>();

  LockTable(Connection connection, String session) {
    this.connection = connection;
    this.session = session;
  }

  synchronized Transaction active() {
    return active;
  }

  synchronized void activate(Transaction tx) {
    active = tx;
  }

  /** Sends op, after which acquires no longer belong to tx. */
  synchronized Future<JsonNode> deactivate(Transaction tx, String op) {
    if (active == tx) {
      active = null;
    }
    return connection.send(op, Json.object().put("tx", tx.id()));
  }

  /** Returns with the interrupt flag set if the grant came before the wait could be cancelled. */
  RecordLock acquire(Session owner, LockRequest request) throws InterruptedException {
    List<Hold> held = new ArrayList<>();
    List<String> missing = new ArrayList<>();
    Transaction tx;
    Future<List<Hold>> grant;
    synchronized (this) {
      if (!wanted.isEmpty()) {
        throw new SupervisorException(Code.CONFLICT, "session " + session + " is waiting for a lock on another thread");
      }
      tx = active;
      for (String key : request.keys) {
        Hold hold = holds.get(key);
        // Asking for less than is kept would be a downgrade.
        if (hold != null && hold.kept().compareTo(request.mode) >= 0) {
          held.add(hold);
        } else {
          missing.add(key);
        }
      }
      if (tx != null) {
        held.forEach(hold -> extendTo(tx, hold));
      }
      if (missing.isEmpty()) {
        return open(owner, held, request.mode, tx);
      }
      wanted = Set.copyOf(missing);
      ObjectNode params = request.addOptions(params(missing).put("mode", name(request.mode)));
      grant = connection.send("lock/acquire", params, result -> granted(missing, result.path("token").asLong(), tx));
    }
    try {
      held.addAll(await(grant, request.wait));
      return open(owner, held, request.mode, tx);
    } finally {
      endWait();
    }
  }

  /** Has tx hold what the session already keeps. If that is refused, it is because tx cannot commit. */
  private void extendTo(Transaction tx, Hold hold) {
    connection.send("lock/acquire", params(List.of(hold.key)).put("mode", name(hold.kept())).put("wait", 0));
    attach(tx, hold);
  }

  private static void attach(Transaction tx, Hold hold) {
    if (tx.holds.add(hold)) {
      hold.transactions++;
    }
  }

  private List<Hold> await(Future<List<Hold>> grant, Duration wait) throws InterruptedException {
    try {
      return Threads.await(grant, wait.isNegative() ? wait : wait.plus(Connection.PATIENCE));
    } catch (TimeoutException e) {
      throw connection.giveUp();
    } catch (InterruptedException interrupt) {
      connection.send("lock/cancel", Json.object().put("session", session));
      try {
        List<Hold> won = connection.await(grant, Connection.PATIENCE);
        Thread.currentThread().interrupt();
        return won;
      } catch (SupervisorException cancelled) {
        throw interrupt;
      }
    }
  }

  private synchronized List<Hold> granted(List<String> keys, long token, Transaction tx) {
    List<Hold> granted = new ArrayList<>();
    for (String key : keys) {
      Hold hold = holds.computeIfAbsent(key, Hold::new);
      hold.token = token;
      if (tx != null) {
        attach(tx, hold);
      }
      putOff.remove(key);
      granted.add(hold);
    }
    return granted;
  }

  private synchronized RecordLock open(Session owner, List<Hold> held, Mode mode, Transaction tx) {
    if (tx == null) {
      held.forEach(hold -> hold.count(mode, 1));
    }
    return new RecordLock(owner, held, mode, tx);
  }

  /** Records a lock that came with an adopted session. */
  synchronized RecordLock inherit(Session owner, String key, Mode mode, long token) {
    return open(owner, granted(List.of(key), token, null), mode, null);
  }

  private synchronized void endWait() {
    Set<String> keys = wanted;
    wanted = Set.of();
    keys.stream().map(holds::get).filter(Objects::nonNull).forEach(this::dropIfUnused);
    putOff.forEach(this::tidy);
    putOff.clear();
  }

  /** Undoes an acquire that was made outside any transaction. */
  void release(List<Hold> held, Mode mode) {
    List<Future<JsonNode>> replies = new ArrayList<>();
    synchronized (this) {
      for (Hold hold : held) {
        Mode before = hold.kept();
        hold.count(mode, -1);
        if (holds.get(hold.key) != hold || hold.kept() == before) {
          continue;
        }
        replies.add(lower(hold.key, hold.kept()));
        if (hold.transactions > 0 && hold.kept() == Mode.NONE) {
          lower(hold.key, Mode.NONE); // The first release only answered the transaction's acquire.
        }
        dropIfUnused(hold);
      }
    }
    replies.forEach(reply -> connection.await(reply, Connection.PATIENCE));
  }

  /** Forgets the locks of tx. */
  synchronized void transactionEnded(Transaction tx) {
    if (active == tx) {
      active = null;
    }
    for (Hold hold : tx.holds) {
      hold.transactions--;
      if (holds.get(hold.key) == hold) {
        dropIfUnused(hold);
      }
    }
    tx.holds.clear();
  }

  /** Returns those of keys that were held. */
  synchronized List<String> lose(Collection<String> keys, String reason) {
    List<String> lost = new ArrayList<>();
    for (String key : keys) {
      Hold hold = holds.remove(key);
      if (hold != null) {
        hold.lost = reason;
        lost.add(key);
        tidy(key); // An expiry leaves the share that an upgrade began with.
      }
    }
    return lost;
  }

  synchronized List<String> loseAll(String reason) {
    holds.values().forEach(hold -> hold.lost = reason);
    List<String> lost = List.copyOf(holds.keySet());
    holds.clear();
    return lost;
  }

  synchronized void clear() {
    holds.clear();
  }

  /** Gives up whatever the supervisor may have of key beyond what is counted here. */
  private void tidy(String key) {
    Hold hold = holds.get(key);
    if (wanted.contains(key)) {
      putOff.add(key);
    } else if (hold == null) {
      lower(key, Mode.NONE);
    } else if (hold.transactions == 0 && hold.kept() == Mode.SHARE) {
      lower(key, Mode.SHARE);
    }
  }

  private void dropIfUnused(Hold hold) {
    if (hold.transactions == 0 && hold.kept() == Mode.NONE && !wanted.contains(hold.key)) {
      holds.remove(hold.key);
    }
  }

  private Future<JsonNode> lower(String key, Mode keep) {
    return connection.send("lock/release", params(List.of(key)).put("keep", keep == Mode.SHARE ? "share" : ""));
  }

  private ObjectNode params(List<String> keys) {
    return Json.withKeys(Json.object().put("session", session), keys);
  }

  private static String name(Mode mode) {
    return mode.name().toLowerCase(Locale.ROOT);
  }
}
