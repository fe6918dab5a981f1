package io.github.fwdsupervisor.agent;

/**
 * All that woven code refers to. The build moves it to java.lang, the one package that JBoss Modules and OSGi show to every
 * class.
 */
public abstract class Bridge {
  /** Is set before any class is woven. */
  public static volatile Bridge instance;
  /** The {@link ThreadTransactions}, which the Java client finds here by reflection. */
  public static volatile Object transactions;

  protected Bridge() {}

  /** Returns what {@link Site#enter} does. */
  public abstract Object enter(int site, Object self, Object[] arguments) throws Throwable;

  /** Never throws. */
  public abstract void exit(int site, Object token, Object result, Throwable thrown);
}
