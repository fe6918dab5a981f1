package io.github.fwdsupervisor;

import java.util.Set;

/** Hears what other members of the cluster invalidate. Several invalidations may come as one. */
public interface CacheListener {
  /** Drops these keys. */
  void invalidate(Set<String> keys);

  /** Drops everything: that was asked for, or invalidations may have been missed. */
  void invalidateAll();
}
