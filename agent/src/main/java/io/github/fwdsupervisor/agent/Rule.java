package io.github.fwdsupervisor.agent;

import java.util.List;

/**
 * Says which methods get a site.
 *
 * @param types the classes that declare them, or with markers, their supertypes
 * @param markers constants of which such a class's file has one, so that all other classes need not be parsed
 * @param methods NAME, or NAME/N for those with N parameters
 */
record Rule(List<String> types, List<String> markers, List<String> methods, Site site) {
  static Rule inClass(String type, String method, Site site) {
    return new Rule(List.of(type), List.of(), List.of(method), site);
  }

  /** Returns the name of a class in both namespaces of Java EE. */
  static List<String> enterprise(String name) {
    return List.of("javax" + name, "jakarta" + name);
  }

  boolean covers(String method, int parameters) {
    return methods.contains(method) || methods.contains(method + "/" + parameters);
  }
}
