package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** Gathers the directory's changes until its listener is free, so that a slow one costs bounded memory. */
final class DirectoryWatch implements Subscriber {
  private static final int MAX_PENDING = 10_000;

  private final Consumer<Set<String>> listener;
  private final Executor callbacks;
  private Connection heard;
  private Set<String> paths = new HashSet<>();

  DirectoryWatch(Consumer<Set<String>> listener, Executor callbacks) {
    this.listener = listener;
    this.callbacks = callbacks;
  }

  @Override
  public synchronized void renew(Connection connection) {
    if (heard != null && heard != connection) {
      add("/"); // Nobody was listening in between.
    }
    heard = connection;
  }

  @Override
  public synchronized void event(String name, JsonNode data) {
    if (name.equals("directory")) {
      data.path("paths").forEach(path -> add(path.asText()));
    }
  }

  private void add(String path) {
    if (paths.isEmpty()) {
      callbacks.execute(() -> listener.accept(take()));
    }
    paths.add(path);
    if (paths.size() > MAX_PENDING || paths.contains("/")) {
      paths = new HashSet<>(Set.of("/"));
    }
  }

  private synchronized Set<String> take() {
    Set<String> taken = paths;
    paths = new HashSet<>();
    return taken;
  }
}
