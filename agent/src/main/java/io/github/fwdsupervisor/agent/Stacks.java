package io.github.fwdsupervisor.agent;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** What a thread's stack says of its business. */
final class Stacks {
  private static final int FRAMES_LOGGED = 40;
  private static final String OWN_PACKAGE = Stacks.class.getPackageName();

  /** Under these, a server starts and stops its apps. Each is the beginning of CLASS#METHOD. */
  private static final List<String> LIFE_CYCLE = List.of(
      "org.apache.catalina.util.LifecycleBase#",
      "org.eclipse.jetty.util.component.AbstractLifeCycle#",
      "org.jboss.as.ee.component.ComponentStartService",
      "org.jboss.as.jpa.service.",
      "org.jboss.msc.service.ServiceControllerImpl",
      "org.springframework.context.support.AbstractApplicationContext#doClose",
      "org.springframework.context.support.AbstractApplicationContext#refresh",
      "org.wildfly.extension.undertow.deployment.UndertowDeploymentService");
  /** Transaction recovery; and Quartz's store, whose cluster takes a silent member's running jobs for lost. */
  private static final List<String> UPKEEP = List.of(
      "bitronix.tm.recovery.",
      "com.arjuna.ats.internal.arjuna.recovery.",
      "com.atomikos.recovery.",
      "org.quartz.impl.jdbcjobstore.");

  private Stacks() {}

  /** Tells whether this thread's work is admitted in any mode. */
  static boolean isExempt() {
    StackTraceElement[] stack = Thread.currentThread().getStackTrace();
    return has(stack, LIFE_CYCLE) || has(stack, UPKEEP);
  }

  /** The threads that are taking a server down. */
  static Set<Thread> exemptFromStop() {
    return Thread.getAllStackTraces().entrySet().stream()
        .filter(entry -> has(entry.getValue(), LIFE_CYCLE))
        .map(Map.Entry::getKey)
        .collect(Collectors.toSet());
  }

  /** Such a thread never comes back to its work. */
  static boolean isExiting(Thread thread) {
    return has(thread.getStackTrace(), List.of("java.lang.Shutdown#"));
  }

  private static boolean has(StackTraceElement[] stack, List<String> beginnings) {
    return Arrays.stream(stack)
        .map(frame -> frame.getClassName() + "#" + frame.getMethodName())
        .anyMatch(frame -> beginnings.stream().anyMatch(frame::startsWith));
  }

  /** Is the same for two calls from the same place in the app. */
  static long fingerprint() {
    long[] hash = {1};
    StackWalker.getInstance().forEach(frame -> {
      if (!frame.getClassName().startsWith(OWN_PACKAGE)) {
        hash[0] = (hash[0] * 1_000_003 + frame.getClassName().hashCode()) * 65_537 + frame.getByteCodeIndex();
      }
    });
    return hash[0];
  }

  static String format(Thread thread) {
    return Arrays.stream(thread.getStackTrace())
        .limit(FRAMES_LOGGED)
        .map(StackTraceElement::toString)
        .collect(Collectors.joining("\n"));
  }
}
