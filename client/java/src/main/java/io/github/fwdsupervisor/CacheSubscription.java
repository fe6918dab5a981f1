package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Gathers a cache's invalidations until its listener is free, so that a slow one costs bounded memory. */
final class CacheSubscription implements Subscriber {
  private static final int MAX_PENDING = 10_000;

  private final String cache;
  private final CacheListener listener;
  private final Callbacks callbacks;
  private volatile Connection subscribed;
  private Set<String> keys = new HashSet<>();
  private boolean all;

  CacheSubscription(String cache, CacheListener listener, Callbacks callbacks) {
    this.cache = cache;
    this.listener = listener;
    this.callbacks = callbacks;
  }

  @Override
  public void renew(Connection connection) {
    Connection old = subscribed;
    if (old == connection) {
      return;
    }
    connection.call("cache/subscribe", Json.object().put("cache", cache));
    subscribed = connection;
    if (old != null) {
      add(List.of()); // It may have filled again while nobody was listening.
    }
  }

  @Override
  public void event(String name, JsonNode data) {
    if (name.equals("invalidate") && data.path("cache").asText().equals(cache)) {
      add(Json.keysOf(data));
    }
  }

  @Override
  public void broken() {
    add(List.of());
  }

  /** No keys means all. */
  private synchronized void add(List<String> more) {
    if (!all && keys.isEmpty()) {
      callbacks.executeInvalidation(() -> take().run());
    }
    keys.addAll(more);
    all |= more.isEmpty() || keys.size() > MAX_PENDING;
    if (all) {
      keys.clear();
    }
  }

  private synchronized Runnable take() {
    Set<String> taken = keys;
    Runnable delivery = all ? listener::invalidateAll : () -> listener.invalidate(taken);
    keys = new HashSet<>();
    all = false;
    return delivery;
  }
}
