package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.fwdsupervisor.SupervisorException.Code;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/**
 * Marks a record with the one transaction of PostgreSQL that it stands for. If the app dies in the commit, whoever can ask
 * that database may then settle the record.
 */
final class OnePhase {
  /** A younger record most likely has an owner who is about to end it. */
  private static final double SETTLE_AFTER_SECONDS = 3;
  private static final String XID_IN_THE_FUTURE = "22023";
  /** A statement that fails would abort the app's transaction. */
  private static final String MAY_IDENTIFY =
      "SELECT proname FROM pg_catalog.pg_proc WHERE proname = 'pg_control_system' AND has_function_privilege(oid, 'execute')";
  private static final String ENDING = """
      SELECT CASE txid_status(xid) WHEN 'in progress' THEN NULL
        WHEN 'committed' THEN CASE WHEN txid_visible_in_snapshot(xid, txid_current_snapshot()) THEN 'tx/commit' END
        ELSE 'tx/rollback' END
      FROM pg_control_system(), CAST(? AS bigint) xid WHERE system_identifier::text = ? AND NOT pg_is_in_recovery()""";

  /** Each connection's system identifier, or "" if it has none to give. */
  private static final Map<Connection, String> SYSTEMS = Collections.synchronizedMap(new WeakHashMap<>());

  private OnePhase() {}

  /** Is called inside the transaction. Returns null if the database cannot name it. */
  static JsonNode mark(Connection connection) throws SQLException {
    Connection physical = physical(connection);
    String system = SYSTEMS.get(physical);
    if (system == null) {
      boolean able = "PostgreSQL".equals(connection.getMetaData().getDatabaseProductName()) && ask(connection, MAY_IDENTIFY) != null;
      system = able ? ask(connection, "SELECT system_identifier::text FROM pg_control_system()") : "";
      SYSTEMS.put(physical, system);
    }
    String xid = system.isEmpty() ? null : ask(connection, "SELECT CASE WHEN NOT pg_is_in_recovery() THEN txid_current()::text END");
    return xid == null ? null : Json.object().put("postgres", system).put("xid", xid);
  }

  /** The driver's own connection outlasts the handles that pools give out. */
  static Connection physical(Connection handle) {
    try {
      Connection physical = handle.unwrap(Connection.class);
      return physical == null ? handle : physical;
    } catch (SQLException e) {
      return handle;
    }
  }

  /** PostgreSQL's driver closes a connection on which a reply was lost. */
  static boolean isBroken(Connection connection) {
    try {
      return connection.isClosed();
    } catch (SQLException e) {
      return true;
    }
  }

  /** Picks from the rows of tx/list those that are to be asked about. */
  static List<JsonNode> overdue(List<JsonNode> rows) {
    List<JsonNode> overdue = new ArrayList<>(rows);
    overdue.removeIf(row -> !row.has("one_phase") || !row.path("state").asText().equals("in-doubt")
        || row.path("age").asDouble() < SETTLE_AFTER_SECONDS);
    return overdue;
  }

  /** Ends those of the records whose transactions this database shows as ended. The connection must be in no transaction. */
  static void settle(List<JsonNode> records, Connection database, Link link) throws SQLException {
    for (JsonNode record : records) {
      JsonNode mark = record.get("one_phase");
      String op = ending(database, mark);
      try {
        if (op != null) {
          link.connection().call(op, Json.object().put("tx", record.path("id").asText()).set("one_phase", mark));
        }
      } catch (SupervisorException e) {
        if (e.code() != Code.NOT_FOUND && e.code() != Code.CONFLICT) { // Another was quicker.
          throw e;
        }
      }
    }
  }

  private static String ending(Connection database, JsonNode mark) throws SQLException {
    try {
      return ask(database, ENDING, mark.path("xid").asText(), mark.path("postgres").asText());
    } catch (SQLException e) {
      if (XID_IN_THE_FUTURE.equals(e.getSQLState())) { // It was lost in a crash or a failover.
        return "tx/rollback";
      }
      throw e;
    }
  }

  private static String ask(Connection connection, String sql, String... parameters) throws SQLException {
    try (PreparedStatement query = connection.prepareStatement(sql)) {
      for (int i = 0; i < parameters.length; i++) {
        query.setString(i + 1, parameters[i]);
      }
      try (ResultSet rows = query.executeQuery()) {
        return rows.next() ? rows.getString(1) : null;
      }
    }
  }
}
