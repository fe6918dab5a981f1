package io.github.fwdsupervisor.agent;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** WildFly's remote EJB calls. One thread reads a call, and as a rule another runs it and writes the result. */
final class RemoteEjbSites {
  private static final String ASSOCIATION = "org.jboss.as.ejb3.remote.AssociationImpl";
  private static final String NAME = "remote EJB call";

  private final Ledger ledger;
  private final ThreadLocal<Work> received = new ThreadLocal<>();
  private final Map<Object, Work> calls = new ConcurrentHashMap<>();

  RemoteEjbSites(Ledger ledger) {
    this.ledger = ledger;
  }

  List<Rule> rules() {
    return List.of(
        Rule.inClass(ASSOCIATION, "receiveInvocationRequest/1", this::receive),
        Rule.inClass(ASSOCIATION, "execute/4", this::handOver),
        Rule.inClass(ASSOCIATION, "lambda$receiveInvocationRequest$0", this::run));
  }

  private Object receive(Object association, Object[] arguments) {
    Object call = arguments[0];
    Work admitted = ledger.tryBegin(Kind.REQUEST, NAME);
    // Whether it belongs to an open transaction is not known until it has been read.
    if (admitted == null && !ledger.hasSuspendedTransaction()) {
      Reflect.call(call, "writeNoSuchEJB"); // as WildFly does when suspended: a client tries another server
      return Site.SKIP;
    }
    Work work = admitted == null ? ledger.adopt(Kind.REQUEST, NAME) : admitted;
    received.set(work);
    return Site.atExit((result, thrown) -> {
      received.remove();
      ledger.putDown(work);
      ledger.end(work);
    });
  }

  private Site.Exit handOver(Object association, Object[] arguments) {
    Work work = received.get();
    if (work == null) {
      return null;
    }
    ledger.takeOver(work, 1);
    calls.put(arguments[0], work);
    return (result, thrown) -> {
      if (thrown != null && calls.remove(arguments[0]) != null) {
        ledger.end(work);
      }
    };
  }

  private Site.Exit run(Object association, Object[] arguments) {
    for (Object argument : arguments) {
      Work work = argument == null || !Reflect.has(argument, "writeNoSuchEJB") ? null : calls.remove(argument);
      if (work != null) {
        ledger.takeOver(work, 0);
        return (result, thrown) -> {
          ledger.putDown(work);
          ledger.end(work);
        };
      }
    }
    return null;
  }
}
