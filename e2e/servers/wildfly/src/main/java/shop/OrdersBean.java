package shop;

import jakarta.ejb.EJB;
import jakarta.ejb.Remote;
import jakarta.ejb.Stateless;
import jakarta.ejb.TransactionAttribute;
import jakarta.ejb.TransactionAttributeType;

/** Serves remote clients, in no transaction of its own. */
@Stateless
@Remote(Orders.class)
@TransactionAttribute(TransactionAttributeType.NOT_SUPPORTED)
public class OrdersBean implements Orders {
  @EJB
  private StepsBean steps;

  @Override
  public String order(String id) throws Exception {
    Workload.job("remote", id, steps::insert);
    return "done";
  }
}
