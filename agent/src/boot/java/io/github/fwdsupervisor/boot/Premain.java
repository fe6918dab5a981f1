package io.github.fwdsupervisor.boot;

import java.io.File;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.InvocationTargetException;
import java.security.ProtectionDomain;
import java.util.jar.JarFile;

/** The agent's entry. It is compiled for Java 8, so that a JVM too old for the rest still starts. */
public final class Premain {
  private static final int CLASS_VERSION_OF_JAVA_17 = 61;
  private static boolean started;

  private Premain() {}

  /** Never throws, since that would end the JVM. */
  public static void premain(String arguments, Instrumentation instrumentation) {
    if (started) {
      return; // a start script has passed the option on a second time
    }
    started = true;
    try {
      if (Double.parseDouble(System.getProperty("java.class.version")) < CLASS_VERSION_OF_JAVA_17) {
        warn("it needs Java 17, and this is " + System.getProperty("java.version"));
        return;
      }
      ProtectionDomain domain = Premain.class.getProtectionDomain();
      JarFile jar = new JarFile(new File(domain.getCodeSource().getLocation().toURI()), false);
      Class.forName("io.github.fwdsupervisor.agent.Agent", true, new PrivateLoader(jar, domain))
          .getMethod("start", String.class, Instrumentation.class)
          .invoke(null, arguments, instrumentation);
    } catch (InvocationTargetException e) {
      warn(e.getCause().toString());
    } catch (Exception | LinkageError e) {
      warn(e.toString());
    }
  }

  private static void warn(String why) {
    System.err.println("fwdsupervisor: the Java agent does not see this JVM's work: " + why);
  }
}
