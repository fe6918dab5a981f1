package bank;

import io.github.fwdsupervisor.Supervisor;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.annotation.Transactional;

/** With the starter, and no agent. */
@SpringBootApplication
public class SpringTeller {
  @Autowired private Supervisor supervisor;
  @Autowired private DataSource source;

  public static void main(String[] args) {
    SpringTeller teller = SpringApplication.run(SpringTeller.class, "--spring.datasource.url=" + args[0]).getBean(SpringTeller.class);
    Teller.work(teller::transfer);
  }

  @Transactional(rollbackFor = Exception.class)
  public void transfer() throws SQLException, InterruptedException {
    Teller.transfer(supervisor, DataSourceUtils.getConnection(source), "spring");
  }
}
