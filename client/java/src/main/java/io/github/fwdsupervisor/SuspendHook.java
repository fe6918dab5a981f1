package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.lang.System.Logger.Level;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** A hook on the supervisor's stack. It lasts as long as a session, so it has one to itself. */
final class SuspendHook implements Subscriber {
  private static final int MAX_ERROR = 1000;

  private final Sessions sessions;
  private final String name;
  private final SuspendListener listener;
  private final ExecutorService worker =
      new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Threads.daemons("hook"));
  private volatile Session session;
  private volatile Future<?> running;
  private boolean closed;

  SuspendHook(Sessions sessions, String name, SuspendListener listener) {
    this.sessions = sessions;
    this.name = name;
    this.listener = listener;
  }

  @Override
  public synchronized void renew(Connection connection) {
    if (closed || session != null && session.isOpen()) {
      return;
    }
    session = sessions.open(name);
    try {
      session.connection.call("hook/register", session.params().put("name", name));
    } catch (SupervisorException e) {
      session.close();
      throw e;
    }
  }

  @Override
  public void event(String event, JsonNode data) {
    Session own = session;
    if (!event.equals("hook") || own == null || !own.id().equals(data.path("session").asText())) {
      return;
    }
    // The supervisor asks one thing at a time, so it has stopped waiting for the last.
    if (running != null) {
      running.cancel(true);
    }
    running = worker.submit(() -> answer(own.connection, data.path("id").asText(), data.path("phase").asText()));
  }

  private void answer(Connection connection, String id, String phase) {
    ObjectNode done = Json.object().put("id", id);
    try {
      if (phase.equals("suspend")) {
        listener.suspend();
      } else if (phase.equals("resume")) {
        listener.resume();
      }
    } catch (Exception | Error e) {
      Threads.LOG.log(e instanceof InterruptedException ? Level.DEBUG : Level.WARNING, "cannot " + phase + " " + name, e);
      String text = e.toString();
      done.put("error", text.substring(0, Math.min(text.length(), MAX_ERROR)));
    }
    connection.send("hook/done", done);
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (session != null) {
      session.close();
    }
  }
}
