package shop;

import io.github.fwdsupervisor.LockRequest;
import io.github.fwdsupervisor.RecordLock;
import io.github.fwdsupervisor.Supervisor;
import jakarta.persistence.EntityManager;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@SuppressWarnings("try")
@Service
class Bank {
  @Autowired Supervisor supervisor;
  @Autowired EntityManager entities;

  @Transactional
  public void transfer(long from, long to, long amount) throws InterruptedException {
    try (RecordLock lock = supervisor.session().lock(LockRequest.exclusive("account/" + from, "account/" + to))) {
      entities.find(Account.class, from).balance -= amount;
      entities.find(Account.class, to).balance += amount;
    } // both keys stay locked until the commit
  }
}
