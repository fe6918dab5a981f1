import io.github.fwdsupervisor.RecordLock;
import io.github.fwdsupervisor.Supervisor;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import javax.sql.XAConnection;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.postgresql.xa.PGXADataSource;

/** A table of orders, written in two phases. It makes the calls that a JTA transaction manager would. */
final class Orders implements AutoCloseable {
  private record OrderXid(String order) implements Xid {
    @Override
    public int getFormatId() {
      return 1;
    }

    @Override
    public byte[] getGlobalTransactionId() {
      return order.getBytes(StandardCharsets.UTF_8);
    }

    @Override
    public byte[] getBranchQualifier() {
      return new byte[] {1};
    }
  }

  private final Supervisor supervisor;
  private final XAConnection connection;
  private final XAResource resource;
  private final Connection sql;

  Orders(Supervisor supervisor, String url) throws SQLException {
    PGXADataSource source = new PGXADataSource();
    source.setUrl(url);
    this.supervisor = supervisor;
    this.connection = supervisor.track("orders", source.getXAConnection());
    this.resource = connection.getXAResource();
    this.sql = connection.getConnection();
  }

  void createTable() throws SQLException {
    try (Statement create = sql.createStatement()) {
      create.execute("CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, token bigint)");
    }
  }

  void prepare(String order) throws XAException, SQLException, InterruptedException {
    Xid xid = new OrderXid(order);
    resource.start(xid, XAResource.TMNOFLAGS);
    // The lock belongs to the transaction, so it is held until the commit.
    try (RecordLock lock = supervisor.session().lock("orders/" + order);
        PreparedStatement insert = sql.prepareStatement("INSERT INTO orders VALUES (?, ?)")) {
      insert.setString(1, order);
      insert.setLong(2, lock.token());
      insert.executeUpdate();
    } catch (SQLException | InterruptedException | RuntimeException e) {
      resource.end(xid, XAResource.TMFAIL);
      resource.rollback(xid);
      throw e;
    }
    resource.end(xid, XAResource.TMSUCCESS);
    resource.prepare(xid);
  }

  void commit(String order) throws XAException {
    resource.commit(new OrderXid(order), false);
  }

  /** Gives up on every prepared order. A real coordinator would look each one up in its log. */
  void rollBackAll() throws XAException {
    for (Xid xid : resource.recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN)) {
      resource.rollback(xid);
    }
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }
}
