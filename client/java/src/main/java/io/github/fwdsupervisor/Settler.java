package io.github.fwdsupervisor;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import javax.sql.DataSource;

/** Looks for the commits that an app has died in, and asks the database how they ended. */
final class Settler implements Runnable {
  private final Link link;
  private final DataSource database;
  private boolean failing;

  Settler(Link link, DataSource database) {
    this.link = link;
    this.database = database;
  }

  @Override
  public void run() {
    try {
      List<JsonNode> records = OnePhase.overdue(link.transactions());
      if (!records.isEmpty()) {
        settle(records);
      }
    } catch (SupervisorException e) {
      Threads.LOG.log(Level.DEBUG, "cannot list the transactions", e);
    }
  }

  private void settle(List<JsonNode> records) {
    try (Connection connection = database.getConnection()) {
      connection.setAutoCommit(true);
      OnePhase.settle(records, connection, link);
      failing = false;
    } catch (SQLException | RuntimeException e) {
      // The message may quote a URL with its password.
      String cause = e instanceof SQLException sql ? "SQLSTATE " + sql.getSQLState() : e.getClass().getName();
      Threads.LOG.log(failing ? Level.DEBUG : Level.WARNING, "cannot ask the database how a commit has ended, so its locks stay: " + cause);
      failing = true;
    }
  }
}
