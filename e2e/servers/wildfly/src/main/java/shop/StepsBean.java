package shop;

import jakarta.annotation.Resource;
import jakarta.ejb.Stateless;
import jakarta.ejb.TransactionAttribute;
import jakarta.ejb.TransactionAttributeType;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;

/** Inserts a step in a transaction of the container's. */
@Stateless
public class StepsBean {
  @Resource(lookup = "java:/shop")
  private DataSource source;

  @TransactionAttribute(TransactionAttributeType.REQUIRES_NEW)
  public void insert(String work, int step) throws SQLException {
    try (Connection connection = source.getConnection()) {
      Workload.insert(connection, work, step);
    }
  }
}
