package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** One change for {@link Directory#apply}. It is immutable. A set creates what is missing of its path. */
public final class DirectoryEdit {
  final ObjectNode json;

  private DirectoryEdit(ObjectNode json) {
    this.json = json;
  }

  /** {@return an edit that sets a node's value} The node keeps its class, and a new one is a string. */
  public static DirectoryEdit set(String path, String value) {
    return new DirectoryEdit(change("set", path).put("value", Objects.requireNonNull(value)));
  }

  /** {@return an edit that replaces all of a node's attributes} A new node with no value is a container. */
  public static DirectoryEdit set(String path, List<Map.Entry<String, String>> attributes) {
    ObjectNode json = change("set", path);
    ArrayNode list = json.putArray("attributes");
    attributes.forEach(a -> list.addObject().put("name", a.getKey()).put("value", a.getValue()));
    return new DirectoryEdit(json);
  }

  /** {@return an edit that removes a node and all below it} */
  public static DirectoryEdit delete(String path) {
    return new DirectoryEdit(change("delete", path));
  }

  /** {@return this set with the node's class, such as {@code integer}} */
  public DirectoryEdit type(String name) {
    return new DirectoryEdit(json.deepCopy().put("class", Objects.requireNonNull(name)));
  }

  private static ObjectNode change(String op, String path) {
    return Json.object().put("op", op).put("path", path);
  }
}
