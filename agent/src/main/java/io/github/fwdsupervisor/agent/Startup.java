package io.github.fwdsupervisor.agent;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** Knows whether a server has started its deployments. */
final class Startup {
  /** A JVM that has one of these on its class path is about to start a server. */
  private static final List<String> LAUNCHERS = List.of(
      "org/apache/catalina/startup/Bootstrap.class",
      "org/eclipse/jetty/start/Main.class",
      "org/jboss/modules/Main.class",
      "org/springframework/boot/SpringApplication.class",
      "org/springframework/boot/loader/Launcher.class",
      "org/springframework/boot/loader/launch/Launcher.class");
  /** After this long with no server begun, the launcher was there for something else. */
  private static final long LAUNCH_NANOS = TimeUnit.SECONDS.toNanos(30);
  private static final String SPRING = "org.springframework.boot.SpringApplication";
  private static final String WILDFLY = "org.jboss.as.server.BootstrapListener";

  private final long since = System.nanoTime();
  private final Set<Object> starting = ConcurrentHashMap.newKeySet();
  private final Map<String, String> failures = new ConcurrentHashMap<>();
  private volatile boolean begun;
  private Boolean hasLauncher;

  List<Rule> rules() {
    Site whole = (server, arguments) -> {
      begin(server);
      return Site.atExit((result, thrown) -> end(server, thrown));
    };
    Site beginning = (server, arguments) -> begin(server);
    return List.of(
        Rule.inClass("org.apache.catalina.core.StandardServer", "startInternal/0", whole),
        Rule.inClass("org.apache.catalina.core.StandardContext", "startInternal/0", this::tomcatContext),
        Rule.inClass("org.apache.catalina.startup.FailedContext", "startInternal/0", this::tomcatContext),
        Rule.inClass("org.eclipse.jetty.server.Server", "doStart/0", whole),
        Rule.inClass(SPRING, "prepareEnvironment", beginning),
        // A runner may be the app's main loop.
        Rule.inClass(SPRING, "callRunners", (server, arguments) -> end(server, null)),
        Rule.inClass(SPRING, "handleRunFailure", (server, arguments) -> end(server, (Throwable) arguments[1])),
        Rule.inClass(WILDFLY, "getStabilityMonitor/0", (server, arguments) -> begun ? null : begin(server)),
        Rule.inClass(WILDFLY, "done", this::wildflyDone));
  }

  private Object begin(Object server) {
    starting.add(server);
    begun = true;
    return null;
  }

  private Object end(Object server, Throwable thrown) {
    note("the server", thrown == null ? null : "threw " + thrown.getClass().getName());
    begun = true;
    starting.remove(server);
    return null;
  }

  /** A later start of the same thing replaces the outcome. */
  private void note(String what, String failure) {
    failures.compute(what, (key, earlier) -> failure);
  }

  private Object tomcatContext(Object context, Object[] arguments) {
    return Site.atExit((result, thrown) -> {
      boolean failed = thrown != null || "FAILED".equals(Reflect.call(context, "getStateName"));
      note("the web app " + Reflect.call(context, "getBaseName"), failed ? "did not start" : null);
    });
  }

  private Object wildflyDone(Object listener, Object[] arguments) {
    int failed = (Integer) Reflect.call(arguments[1], "getFailedCount") + (Integer) Reflect.call(arguments[1], "getProblemsCount");
    note("WildFly", failed > 0 ? "has " + failed + " services that failed or lack a dependency" : null);
    return end(listener, null);
  }

  /** Is called on one thread. */
  void describe(Message answer) {
    answer.with("start", state());
    failures.entrySet().stream().findAny().ifPresent(failure -> answer.with("failed", failure.getKey() + " " + failure.getValue()));
  }

  private String state() {
    if (begun) {
      return starting.isEmpty() ? "started" : "starting";
    }
    if (System.getProperty("sun.java.command", "").isEmpty()) {
      return ""; // as in `java -version`
    }
    if (hasLauncher == null) {
      hasLauncher = LAUNCHERS.stream().anyMatch(launcher -> ClassLoader.getSystemResource(launcher) != null);
    }
    return hasLauncher && System.nanoTime() - since < LAUNCH_NANOS ? "starting" : "plain";
  }
}
