package shop;

import java.util.Properties;
import javax.naming.Context;
import javax.naming.InitialContext;

/** Makes one call to the server at the address in its first argument. */
public final class RemoteClient {
  private RemoteClient() {}

  public static void main(String[] args) throws Exception {
    Properties properties = new Properties();
    properties.put(Context.INITIAL_CONTEXT_FACTORY, "org.wildfly.naming.client.WildFlyInitialContextFactory");
    properties.put(Context.PROVIDER_URL, "remote+http://" + args[0]);
    Orders orders = (Orders) new InitialContext(properties).lookup("ejb:/ROOT/OrdersBean!shop.Orders");
    System.out.println(orders.order("first"));
    Stage.hold("second call");
    System.out.println(orders.order("second"));
  }
}
