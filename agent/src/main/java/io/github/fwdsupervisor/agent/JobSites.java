package io.github.fwdsupervisor.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Methods whose whole call is one piece of work: the user's, and those of schedulers and consumers. */
final class JobSites {
  /** Keeps a loop that is skipped from spinning until it is told to end. */
  private static final long SKIP_PAUSE_MILLIS = 20;
  private static final String SPRING_CONSUMER = "org.springframework.jms.listener.AbstractPollingMessageListenerContainer";

  private final Ledger ledger;

  JobSites(Ledger ledger) {
    this.ledger = ledger;
  }

  List<Rule> rules(List<String> namedMethods) {
    List<Rule> rules = new ArrayList<>();
    for (String named : namedMethods) {
      String[] parts = named.split("#");
      rules.add(Rule.inClass(parts[0], parts[1], job(Kind.NAMED_METHOD, self -> named)));
    }
    Site timer = source(Kind.SCHEDULED, self -> "EJB timer");
    Site artemis = source(Kind.DELIVERY, self -> "JMS delivery");
    rules.addAll(List.of(
        // Its text is the name of the method.
        Rule.inClass("org.springframework.scheduling.support.ScheduledMethodRunnable", "run/0", source(Kind.SCHEDULED, self -> self)),
        // The first is the timer's own thread, which hands each timeout to the second.
        Rule.inClass("org.jboss.as.ejb3.timerservice.TimerServiceImpl$Task", "run/0", timer),
        Rule.inClass("org.jboss.as.ejb3.timerservice.TimerTask", "run/0", timer),
        Rule.inClass("org.jboss.as.ejb3.timerservice.TimedObjectInvokerImpl", "callTimeout", job(Kind.SCHEDULED, self -> "EJB timer")),
        // These two take a message, deliver it and acknowledge it.
        Rule.inClass(SPRING_CONSUMER, "receiveAndExecute", source(Kind.DELIVERY, self -> "JMS listener container")),
        Rule.inClass("org.apache.activemq.artemis.core.client.impl.ClientConsumerImpl", "callOnMessage",
            (self, arguments) -> deliversToApp(self) ? artemis.enter(self, arguments) : null),
        Rule.inClass(SPRING_CONSUMER, "receiveMessage", JobSites::poll),
        new Rule(Rule.enterprise(".jms.MessageListener"), List.of("onMessage"), List.of("onMessage/1"),
            job(Kind.DELIVERY, self -> self.getClass().getName()))));
    return rules;
  }

  /** At the stop it throws. */
  private Site job(Kind kind, Function<Object, Object> naming) {
    return (self, arguments) -> {
      Caller caller = Caller.current();
      if (caller.inJob) {
        return null;
      }
      Work work = ledger.begin(kind, naming.apply(self));
      if (work == null) {
        throw new Site.Refusal();
      }
      return run(ledger, work);
    };
  }

  /** Is for a method that has nothing in hand yet. From the stop on it does nothing. */
  private Site source(Kind kind, Function<Object, Object> naming) {
    return (self, arguments) -> {
      if (Caller.current().inJob) {
        return null;
      }
      Work work = beginAtSource(ledger, kind, naming.apply(self));
      return work == null ? Site.SKIP : run(ledger, work);
    };
  }

  /** Returns null if the source is to do nothing. */
  static Work beginAtSource(Ledger ledger, Kind kind, Object name) {
    if (ledger.mode() != Mode.STOPPING || Caller.current().isAtWork()) {
      return ledger.begin(kind, name);
    }
    try {
      Thread.sleep(SKIP_PAUSE_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    return null;
  }

  static Site.Exit run(Ledger ledger, Work work) {
    Caller caller = Caller.current();
    caller.inJob = true;
    return (result, thrown) -> {
      caller.inJob = false;
      ledger.end(work);
    };
  }

  private static Site.Exit poll(Object self, Object[] arguments) {
    Caller caller = Caller.current();
    caller.polling = true;
    return (result, thrown) -> caller.polling = false;
  }

  /** A broker in the JVM has consumers of its own, for its bridges and its cluster. */
  private static boolean deliversToApp(Object consumer) {
    Object handler = Reflect.field(consumer, "handler");
    return handler != null && !handler.getClass().getName().startsWith("org.apache.activemq.artemis.core.");
  }
}
