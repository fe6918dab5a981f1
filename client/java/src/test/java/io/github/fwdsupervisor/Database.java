package io.github.fwdsupervisor;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import javax.sql.DataSource;

/** The table of items, in the PostgreSQL at JDBC_URL. Its one constraint is checked at the commit. */
final class Database {
  static final String URL = System.getenv("JDBC_URL");

  private Database() {}

  static Connection connect() throws SQLException {
    return DriverManager.getConnection(URL);
  }

  static void empty() throws SQLException {
    count("CREATE TABLE IF NOT EXISTS items (id int UNIQUE DEFERRABLE INITIALLY DEFERRED); DELETE FROM items");
  }

  static void insert(DataSource source, int id) throws SQLException {
    try (Connection connection = source.getConnection(); Statement statement = connection.createStatement()) {
      statement.execute("INSERT INTO items VALUES (" + id + ")");
    }
  }

  static int rows() throws SQLException {
    return count("SELECT count(*) FROM items");
  }

  static int count(String sql) throws SQLException {
    try (Connection connection = connect(); Statement statement = connection.createStatement()) {
      ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
      return rows != null && rows.next() ? rows.getInt(1) : 0;
    }
  }
}
