package io.github.fwdsupervisor;

import io.github.fwdsupervisor.Hold.Mode;
import io.github.fwdsupervisor.Hold.Name;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A session's prefixes. A lost one stays until its lock is closed, so that work beneath it fails. */
final class Prefixes {
  /** By length, so that a key is looked up once for each length, however many prefixes there are. */
  private final Map<Integer, Map<String, Hold>> byLength = new TreeMap<>();

  void add(Hold prefix) {
    byLength.computeIfAbsent(prefix.name.text().length(), length -> new HashMap<>()).put(prefix.name.text(), prefix);
  }

  void remove(Hold prefix) {
    byLength.computeIfPresent(prefix.name.text().length(),
        (length, same) -> same.remove(prefix.name.text(), prefix) && same.isEmpty() ? null : same);
  }

  List<Hold> all() {
    List<Hold> all = new ArrayList<>();
    byLength.values().forEach(same -> all.addAll(same.values()));
    return all;
  }

  /** Returns the shortest prefix that stands for all the keys, or null if the supervisor must be asked. */
  Hold covering(List<Name> keys, Mode mode, Transaction tx) {
    String first = keys.get(0).text();
    Hold tooWeak = null;
    for (Map.Entry<Integer, Map<String, Hold>> same : byLength.entrySet()) {
      if (same.getKey() > first.length()) {
        break;
      }
      Hold prefix = same.getValue().get(first.substring(0, same.getKey()));
      if (prefix == null || prefix.covers() == Mode.NONE || tx != null && !tx.holds.contains(prefix) || !isAbove(prefix, keys)) {
        continue;
      }
      prefix.throwIfLost();
      if (prefix.covers().allows(mode)) {
        return prefix;
      }
      tooWeak = prefix;
    }
    if (tooWeak != null) {
      throw new SupervisorException(Code.CONFLICT, keys.get(0) + " is beneath the shared " + tooWeak.name + ": upgrade the prefix first");
    }
    return null;
  }

  private static boolean isAbove(Hold prefix, List<Name> keys) {
    for (Name key : keys) {
      if (key.prefix() || !key.text().startsWith(prefix.name.text())) {
        return false;
      }
    }
    return true;
  }
}
