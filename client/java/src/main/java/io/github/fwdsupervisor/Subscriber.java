package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;

/** What the client keeps registered with the supervisor, from one connection to the next. */
interface Subscriber {
  /** Registers, unless that is already done on this connection. */
  void renew(Connection connection);

  /** Hears every event, on the reader thread. */
  void event(String name, JsonNode data);

  /** Hears that the connection broke, on the reader thread. */
  default void broken() {}

  default void close() {}
}
