package io.github.fwdsupervisor.agent;

import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Set;

/** Builds the agent's parts and connects them. Nothing here may touch java.util.logging, which WildFly must be first to. */
public final class Agent {
  /** The JVM runs its slots in order, and the app's shutdown hooks have all ended in slot 1. */
  private static final int SHUTDOWN_SLOT = 8;

  private Agent() {}

  /** Is called once, before the app's main. */
  public static void start(String arguments, Instrumentation instrumentation) throws IOException, ReflectiveOperationException {
    Options options = Options.parse(arguments);
    openToAgent(instrumentation);
    defineBridge();
    Bridge.transactions = new ThreadTransactions();
    Ledger ledger = new Ledger();
    Doubts doubts = new Doubts();
    Controller controller = new Controller(ledger, doubts, options.methods());
    Link link = new Link(options.socket(), controller);
    Method atShutdown = Class.forName("java.lang.Shutdown").getDeclaredMethod("add", int.class, boolean.class, Runnable.class);
    atShutdown.setAccessible(true);
    atShutdown.invoke(null, SHUTDOWN_SLOT, false, (Runnable) link::finish);
    instrumentation.addTransformer(new Transformer(options, ledger, doubts, controller, link));
    link.start();
  }

  private static void openToAgent(Instrumentation instrumentation) {
    Set<Module> agent = Set.of(Agent.class.getModule());
    Map<String, Set<Module>> opens = Map.of("java.lang", agent, "java.util.concurrent", agent);
    instrumentation.redefineModule(Object.class.getModule(), Set.of(), Map.of(), opens, Set.of(), Map.of());
  }

  private static void defineBridge() throws IOException, IllegalAccessException {
    try (InputStream in = Agent.class.getClassLoader().getResourceAsStream("java/lang/FwdSupervisorBridge.class")) {
      MethodHandles.privateLookupIn(Object.class, MethodHandles.lookup()).defineClass(in.readAllBytes());
    }
  }
}
