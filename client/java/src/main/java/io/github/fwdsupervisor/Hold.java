package io.github.fwdsupervisor;

import java.util.Locale;

/** What a session has of one key or prefix, however many times it was acquired. Its {@link LockTable} guards it. */
final class Hold {
  enum Mode {
    NONE, SHARE, EXCLUSIVE;

    boolean allows(Mode wanted) {
      return compareTo(wanted) >= 0;
    }

    Mode or(Mode other) {
      return allows(other) ? this : other;
    }

    String text() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /** A key, or all keys that start with a text. */
  record Name(String text, boolean prefix) {
    static Name key(String text) {
      return new Name(text, false);
    }

    @Override
    public String toString() {
      return (prefix ? "prefix \"" : "lock \"") + text + '"';
    }
  }

  /** How many users there are of each mode. */
  static final class Count {
    private int shares;
    private int exclusives;

    void add(Mode mode, int change) {
      if (mode == Mode.EXCLUSIVE) {
        exclusives += change;
      } else {
        shares += change;
      }
    }

    Mode mode() {
      return exclusives > 0 ? Mode.EXCLUSIVE : shares > 0 ? Mode.SHARE : Mode.NONE;
    }
  }

  final Name name;
  /** What the session keeps apart from its {@link Transaction}s: for open locks, and for the app's own transactions. */
  final Count kept = new Count();
  /** Of those, the open locks on a prefix itself, as opposed to the keys beneath it. */
  final Count asked = new Count();
  volatile long token;
  /** Why it was lost, or null. */
  volatile String lost;
  /** How many transactions that have not ended hold it. */
  int transactions;
  /** The strongest mode in which the active transaction has acquired it. */
  Mode inTransaction = Mode.NONE;
  /** A prepared transaction may have it, and not hand it back soon. */
  boolean inDoubt;

  Hold(Name name) {
    this.name = name;
  }

  /** The mode in which a prefix stands for the keys beneath it. */
  Mode covers() {
    return inDoubt ? Mode.NONE : asked.mode().or(inTransaction);
  }

  void throwIfLost() {
    if (lost != null) {
      throw new SupervisorException(SupervisorException.Code.LOCK_LOST, name + " was lost: " + lost);
    }
  }
}
