package shop;

import jakarta.ejb.ActivationConfigProperty;
import jakarta.ejb.EJB;
import jakarta.ejb.MessageDriven;
import jakarta.ejb.TransactionAttribute;
import jakarta.ejb.TransactionAttributeType;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;

/** Has no transaction around its two, so that only the delivery itself holds them together. */
@MessageDriven(activationConfig = {
    @ActivationConfigProperty(propertyName = "destinationLookup", propertyValue = "java:/queue/orders"),
    @ActivationConfigProperty(propertyName = "maxSession", propertyValue = "2")})
@TransactionAttribute(TransactionAttributeType.NOT_SUPPORTED)
public class Consumer implements MessageListener {
  @EJB
  private StepsBean steps;

  @Override
  public void onMessage(Message message) {
    try {
      Workload.job("message", message.getBody(String.class), steps::insert);
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }
}
