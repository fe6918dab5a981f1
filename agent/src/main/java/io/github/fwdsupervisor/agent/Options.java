package io.github.fwdsupervisor.agent;

import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * What the supervisor writes after the jar's path: NAME=VALUE, with commas between and the values escaped as in a URL.
 *
 * @param methods those of --java-work
 * @param passPaths clean, with no trailing slash
 * @param gated whether requests may come through an HTTP gate
 */
record Options(String socket, List<String> methods, List<String> passPaths, boolean gated) {
  static Options parse(String arguments) {
    List<String> sockets = values(arguments, "socket=");
    if (sockets.isEmpty()) {
      throw new IllegalArgumentException("it is loaded by `fwdsupervisor run --java-agent`, and not by hand");
    }
    return new Options(sockets.get(0), values(arguments, "work="), values(arguments, "pass="),
        values(arguments, "gated=").contains("true"));
  }

  private static List<String> values(String arguments, String prefix) {
    List<String> values = new ArrayList<>();
    for (String argument : String.valueOf(arguments).split(",")) {
      if (argument.startsWith(prefix)) {
        values.add(URLDecoder.decode(argument.substring(prefix.length()), StandardCharsets.UTF_8));
      }
    }
    return values;
  }
}
