package io.github.fwdsupervisor.agent;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import net.bytebuddy.jar.asm.ClassReader;

/** Picks the few classes that a rule may apply to. It sees every class, so it decodes nothing. */
final class RuleIndex {
  private static final int TEXT_CONSTANT = 1;
  private static final int LONGEST_MARKER = 63;

  private final List<Rule> rules;
  private final Map<String, List<Rule>> byClass = new HashMap<>();
  private final Marker[] byLength = new Marker[LONGEST_MARKER + 1];

  private record Marker(byte[] text, Rule rule, Marker next) {}

  RuleIndex(List<Rule> rules) {
    this.rules = rules;
    for (Rule rule : rules) {
      for (String marker : rule.markers()) {
        byLength[marker.length()] = new Marker(marker.getBytes(StandardCharsets.US_ASCII), rule, byLength[marker.length()]);
      }
      for (String type : rule.markers().isEmpty() ? rule.types() : List.<String>of()) {
        byClass.computeIfAbsent(type.replace('.', '/'), name -> new ArrayList<>()).add(rule);
      }
    }
  }

  List<Rule> rules() {
    return rules;
  }

  List<Rule> candidates(String name, byte[] classFile) {
    List<Rule> found = new ArrayList<>(byClass.getOrDefault(name, List.of()));
    ClassReader reader = new ClassReader(classFile);
    for (int item = 1, items = reader.getItemCount(); item < items; item++) {
      int at = reader.getItem(item); // 0 for the second half of a long
      if (at == 0 || classFile[at - 1] != TEXT_CONSTANT || classFile[at] != 0 || (classFile[at + 1] & 0xff) > LONGEST_MARKER) {
        continue;
      }
      int length = classFile[at + 1];
      for (Marker marker = byLength[length]; marker != null; marker = marker.next) {
        if (marker.text[0] == classFile[at + 2] && Arrays.equals(marker.text, 0, length, classFile, at + 2, at + 2 + length)) {
          found.add(marker.rule);
        }
      }
    }
    return found;
  }
}
