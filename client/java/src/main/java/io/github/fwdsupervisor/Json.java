package io.github.fwdsupervisor;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/** The API's encoding. Jackson appears in no public signature, so users are not tied to it. */
final class Json {
  // Numbers in users' values keep their digits.
  private static final ObjectMapper MAPPER = new ObjectMapper()
      .setNodeFactory(new JsonNodeFactory(true))
      .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS, DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

  private Json() {}

  static ObjectNode object() {
    return MAPPER.createObjectNode();
  }

  static ObjectNode withKeys(ObjectNode params, Collection<String> keys) {
    keys.forEach(params.putArray("keys")::add);
    return params;
  }

  /** Reads an event's "key" or "keys". */
  static List<String> keysOf(JsonNode event) {
    List<String> keys = new ArrayList<>();
    if (event.has("key")) {
      keys.add(event.get("key").asText());
    }
    event.path("keys").forEach(key -> keys.add(key.asText()));
    return keys;
  }

  static double seconds(Duration duration) {
    return duration.getSeconds() + duration.getNano() / 1e9;
  }

  static JsonNode parseValue(String json) {
    try {
      return MAPPER.readValue(json, JsonNode.class);
    } catch (JsonProcessingException e) {
      throw new SupervisorException(Code.INVALID, "the value is not JSON: " + e.getOriginalMessage());
    }
  }

  static byte[] encode(JsonNode message) {
    try {
      return MAPPER.writeValueAsBytes(message);
    } catch (JsonProcessingException e) {
      throw new SupervisorException(Code.INVALID, "cannot encode the request: " + e.getOriginalMessage());
    }
  }

  /** A reply that passes Jackson's limits, on depth for one, becomes an error for its caller alone. */
  static JsonNode decode(byte[] line) throws IOException {
    try {
      return MAPPER.readTree(line);
    } catch (JsonProcessingException e) {
      try (JsonParser parser = MAPPER.createParser(line)) {
        while (parser.nextToken() != null) {
          if ("id".equals(parser.currentName()) && parser.getParsingContext().getParent().inRoot()) {
            ObjectNode reply = object().put("id", parser.nextLongValue(0));
            reply.putObject("error").put("message", "cannot read the reply: " + e.getOriginalMessage());
            return reply;
          }
        }
      }
      throw e;
    }
  }
}
