import io.github.fwdsupervisor.RecordLock;
import io.github.fwdsupervisor.Session;
import io.github.fwdsupervisor.Supervisor;
import io.github.fwdsupervisor.Transaction;

/** The example of the release's manual, which must keep working. */
public class Example {
  public static void main(String[] args) throws InterruptedException {
    try (Supervisor supervisor = Supervisor.connect()) {
      supervisor.onLockLost(loss -> System.err.println(loss));
      supervisor.onSuspend("consumer", () -> System.out.println("no more messages are taken"));

      Session session = supervisor.session();
      try (Transaction tx = session.begin(); RecordLock lock = session.lock("customer/42")) {
        tx.claim("customer-email", "ada@example.com", "42");
        supervisor.map("customers").guardedBy(lock).patch("42", "{\"plan\": \"gold\"}");
        tx.commit(); // without this, leaving the block rolls back
      }
      System.out.println(supervisor.map("customers").get("42").orElseThrow().json());
    }
  }
}
