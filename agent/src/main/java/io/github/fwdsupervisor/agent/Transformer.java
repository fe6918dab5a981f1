package io.github.fwdsupervisor.agent;

import java.lang.instrument.ClassFileTransformer;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;

/** Hears of each class that is loaded. A JVM that loads none of an app, as in `java -version`, pays for nothing more. */
final class Transformer implements ClassFileTransformer {
  private final Options options;
  private final Ledger ledger;
  private final Doubts doubts;
  private final Controller controller;
  private final Link link;
  private final ClassLoader platform = ClassLoader.getPlatformClassLoader();
  private volatile RuleIndex index;
  private Weaver weaver;

  Transformer(Options options, Ledger ledger, Doubts doubts, Controller controller, Link link) {
    this.options = options;
    this.ledger = ledger;
    this.doubts = doubts;
    this.controller = controller;
    this.link = link;
  }

  @Override
  public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
    if (loader == null || loader == platform || loader == getClass().getClassLoader() || name == null) {
      return null;
    }
    try {
      List<Rule> candidates = index().candidates(name, bytes);
      return candidates.isEmpty() ? null : weaver().weave(loader, name.replace('/', '.'), bytes, candidates);
    } catch (RuntimeException | LinkageError e) {
      Faults.note("instrument " + name, e);
      return null;
    }
  }

  private RuleIndex index() {
    if (index == null) {
      synchronized (this) {
        if (index == null) {
          index = new RuleIndex(rules());
          // Loading Byte Buddy takes a while, and most apps are busy with other classes at first.
          Threads.daemon("warm-up", this::weaver).start();
        }
      }
    }
    return index;
  }

  /** The lock also keeps two threads from initialising Byte Buddy's classes, which can deadlock. */
  private synchronized Weaver weaver() {
    if (weaver == null) {
      weaver = new Weaver(index.rules(), controller::noteWoven);
    }
    return weaver;
  }

  private List<Rule> rules() {
    Requests requests = new Requests(ledger, options.passPaths(), link);
    List<Rule> rules = new ArrayList<>(new JobSites(ledger).rules(options.methods()));
    rules.addAll(new QuartzSites(ledger, controller).rules());
    rules.addAll(new JdbcSites(ledger).rules());
    rules.addAll(new JtaSites(ledger).rules());
    rules.addAll(doubts.rules());
    rules.addAll(new TomcatSites(requests).rules());
    rules.addAll(new UndertowSites(requests).rules());
    rules.addAll(new JettySites(requests).rules());
    rules.addAll(new ServletSites(requests).rules());
    if (options.gated()) {
      rules.addAll(new OriginSites(link.origins).rules());
    }
    rules.addAll(new RemoteEjbSites(ledger).rules());
    rules.addAll(controller.startup().rules());
    return rules;
  }
}
