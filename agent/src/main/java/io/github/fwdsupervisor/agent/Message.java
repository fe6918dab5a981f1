package io.github.fwdsupervisor.agent;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;

/** One line between agent and supervisor: a verb, a space, and fields as in a URL's query. */
record Message(String verb, Map<String, String> fields) {
  private static final int LONGEST_FIELD = 8000;

  Message(String verb) {
    this(verb, new LinkedHashMap<>());
  }

  static Message parse(String line) {
    int space = line.indexOf(' ');
    Message message = new Message(line.substring(0, space));
    for (String field : line.substring(space + 1).split("&")) {
      int equals = field.indexOf('=');
      message.with(field.substring(0, equals), URLDecoder.decode(field.substring(equals + 1), StandardCharsets.UTF_8));
    }
    return message;
  }

  Message with(String name, Object value) {
    String text = value.toString();
    fields.put(name, text.substring(0, Math.min(text.length(), LONGEST_FIELD)));
    return this;
  }

  String text(String name) {
    return fields.getOrDefault(name, "");
  }

  boolean isSet(String name) {
    return text(name).equals("true");
  }

  int number(String name) {
    return Integer.parseInt(fields.getOrDefault(name, "0"));
  }

  String line() {
    StringBuilder line = new StringBuilder(verb).append(' ');
    for (Map.Entry<String, String> field : fields.entrySet()) {
      line.append(field.getKey()).append('=').append(URLEncoder.encode(field.getValue(), StandardCharsets.UTF_8)).append('&');
    }
    return line.append('\n').toString();
  }
}
