package io.github.fwdsupervisor;

/** What a session has of one key, however many times it was acquired. Its {@link LockTable} guards it. */
final class Hold {
  enum Mode { NONE, SHARE, EXCLUSIVE }

  final String key;
  volatile long token;
  /** Why it was lost, or null. */
  volatile String lost;
  /** How many transactions that have not ended hold it. */
  int transactions;

  // Open locks that were acquired outside any transaction.
  private int shares;
  private int exclusives;

  Hold(String key) {
    this.key = key;
  }

  void count(Mode mode, int change) {
    if (mode == Mode.EXCLUSIVE) {
      exclusives += change;
    } else {
      shares += change;
    }
  }

  /** What the session keeps apart from its transactions. */
  Mode kept() {
    return exclusives > 0 ? Mode.EXCLUSIVE : shares > 0 ? Mode.SHARE : Mode.NONE;
  }
}
