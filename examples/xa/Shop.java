import com.sun.net.httpserver.HttpServer;
import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.SupervisorException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.sql.SQLException;
import java.util.UUID;
import java.util.concurrent.Executors;
import javax.transaction.xa.XAException;

/**
 * An app that must not be stopped between prepare and commit. Usage: {@code Shop JDBC_URL PORT WORKERS}.
 *
 * <p>Workers place orders without pause. A remote coordinator can place its own with {@code POST /prepare?ORDER} and
 * {@code POST /coordinator/commit?ORDER}, or give up with {@code POST /coordinator/rollback-all}. The app has no
 * shutdown code: the supervisor knows when it is safe to stop.
 */
public final class Shop {
  /** Stands for the time that a transaction's other resources take to prepare. */
  private static final long VOTING_MILLIS = 200;

  private interface Action {
    void run(Orders orders, String order) throws XAException, SQLException, InterruptedException;
  }

  private final Supervisor supervisor = Supervisor.connect();
  private final String url;

  private Shop(String url) {
    this.url = url;
  }

  public static void main(String[] args) throws Exception {
    Shop shop = new Shop(args[0]);
    try (Orders orders = new Orders(shop.supervisor, shop.url)) {
      orders.createTable();
    }
    for (int i = 0; i < Integer.parseInt(args[2]); i++) {
      new Thread(shop::work, "worker-" + i).start();
    }
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[1])), 0);
    shop.route(server, "/prepare", Orders::prepare);
    shop.route(server, "/coordinator/commit", Orders::commit);
    shop.route(server, "/coordinator/rollback-all", (orders, order) -> orders.rollBackAll());
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
  }

  private void route(HttpServer server, String path, Action action) {
    server.createContext(path, exchange -> {
      int status = 204;
      try (Orders orders = new Orders(supervisor, url)) {
        action.run(orders, exchange.getRequestURI().getQuery());
      } catch (XAException | SQLException | InterruptedException | RuntimeException e) {
        e.printStackTrace();
        status = 500;
      }
      exchange.sendResponseHeaders(status, -1);
      exchange.close();
    });
  }

  private void work() {
    try (Orders orders = new Orders(supervisor, url)) {
      while (true) {
        place(orders, UUID.randomUUID().toString());
      }
    } catch (XAException | SQLException | InterruptedException e) {
      e.printStackTrace();
    }
  }

  private static void place(Orders orders, String order) throws XAException, SQLException, InterruptedException {
    try {
      orders.prepare(order);
    } catch (XAException e) {
      if (e.getCause() instanceof SupervisorException cause && cause.code() == SupervisorException.Code.SUSPENDED) {
        Thread.sleep(VOTING_MILLIS); // The server may yet be resumed.
        return;
      }
      throw e;
    }
    Thread.sleep(VOTING_MILLIS);
    orders.commit(order);
  }
}
