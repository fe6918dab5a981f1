package io.github.fwdsupervisor.agent;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.ClassFileVersion;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.description.type.TypeDescription;
import net.bytebuddy.dynamic.ClassFileLocator;
import net.bytebuddy.dynamic.scaffold.TypeValidation;
import net.bytebuddy.implementation.Implementation;
import net.bytebuddy.implementation.bytecode.assign.Assigner;
import net.bytebuddy.jar.asm.ClassReader;
import net.bytebuddy.jar.asm.ClassVisitor;
import net.bytebuddy.jar.asm.MethodVisitor;
import net.bytebuddy.jar.asm.Opcodes;
import net.bytebuddy.jar.asm.Type;
import net.bytebuddy.matcher.ElementMatchers;
import net.bytebuddy.pool.TypePool;

/** Puts the calls of a site around each method that a rule covers. */
final class Weaver {
  private final List<Rule> rules;
  private final Consumer<String> onWoven;
  /** The sites of the class that this thread is weaving, by each method's name and descriptor. */
  private final ThreadLocal<Map<String, Integer>> weaving = new ThreadLocal<>();
  private final Advice advice;
  private final ByteBuddy byteBuddy = new ByteBuddy(ClassFileVersion.JAVA_V17)
      .with(TypeValidation.DISABLED)
      .with(Implementation.Context.Disabled.Factory.INSTANCE)
      .ignore(ElementMatchers.none());

  /** onWoven hears of each CLASS#METHOD. */
  Weaver(List<Rule> rules, Consumer<String> onWoven) {
    this.rules = rules;
    this.onWoven = onWoven;
    Dispatcher.install(rules);
    Advice.OffsetMapping siteNumber =
        (type, method, assigner, arguments, sort) -> Advice.OffsetMapping.Target.ForStackManipulation.of(weaving.get().get(key(method)));
    advice = Advice.withCustomMapping().bind(SiteNumber.class, siteNumber).to(Around.class);
  }

  /** Returns null if no candidate applies. */
  byte[] weave(ClassLoader loader, String name, byte[] classFile, List<Rule> candidates) {
    ClassFileLocator locator =
        new ClassFileLocator.Compound(ClassFileLocator.Simple.of(name, classFile), ClassFileLocator.ForClassLoader.of(loader));
    Map<String, Integer> sites = findSites(name, classFile, candidates, locator);
    if (sites.isEmpty()) {
      return null;
    }
    TypePool pool = TypePool.Default.WithLazyResolution.of(locator);
    TypeDescription type = pool.describe(name).resolve();
    weaving.set(sites);
    try {
      byte[] woven = byteBuddy.decorate(type, locator).visit(advice.on(method -> sites.containsKey(key(method)))).make(pool).getBytes();
      sites.keySet().forEach(method -> onWoven.accept(name + "#" + method.substring(0, method.indexOf('('))));
      return woven;
    } finally {
      weaving.remove();
    }
  }

  private static String key(MethodDescription method) {
    return method.getInternalName() + method.getDescriptor();
  }

  private Map<String, Integer> findSites(String name, byte[] classFile, List<Rule> candidates, ClassFileLocator locator) {
    Map<String, Integer> sites = new HashMap<>();
    Set<String> ancestry = new HashSet<>();
    new ClassReader(classFile).accept(new ClassVisitor(Opcodes.ASM9) {
      @Override
      public MethodVisitor visitMethod(int access, String method, String descriptor, String signature, String[] exceptions) {
        if ((access & (Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE | Opcodes.ACC_BRIDGE)) != 0) {
          return null;
        }
        for (Rule rule : candidates) {
          if (rule.covers(method, Type.getArgumentCount(descriptor)) && (rule.markers().isEmpty() || inherits(rule))) {
            sites.putIfAbsent(method + descriptor, numberOf(rule));
          }
        }
        return null;
      }

      private boolean inherits(Rule rule) {
        addAncestry(name, locator, ancestry);
        return rule.types().stream().anyMatch(ancestry::contains);
      }
    }, ClassReader.SKIP_CODE);
    return sites;
  }

  private int numberOf(Rule rule) {
    int number = 0;
    while (rules.get(number) != rule) {
      number++;
    }
    return number;
  }

  /** Reads files, since to load a class from here would hide it from every agent. */
  private static void addAncestry(String name, ClassFileLocator locator, Set<String> ancestry) {
    if (!ancestry.add(name) || name.startsWith("java.lang.") || name.startsWith("java.io.")) {
      return;
    }
    List<String> parents = new ArrayList<>();
    Faults.holds(() -> { // a generated class has no file
      ClassReader reader = new ClassReader(locator.locate(name).resolve());
      parents.add(reader.getSuperName());
      return parents.addAll(List.of(reader.getInterfaces()));
    });
    parents.forEach(parent -> addAncestry(parent.replace('/', '.'), locator, ancestry));
  }

  /** Marks the parameter that gets the site's number. */
  @Retention(RetentionPolicy.RUNTIME)
  @interface SiteNumber {}

  /** Is copied into the app's methods. */
  static final class Around {
    private Around() {}

    @Advice.OnMethodEnter(skipOn = Boolean.class)
    static Object enter(@SiteNumber int site, @Advice.This(optional = true) Object self, @Advice.AllArguments Object[] arguments)
        throws Throwable {
      return Bridge.instance.enter(site, self, arguments);
    }

    @Advice.OnMethodExit(onThrowable = Throwable.class)
    static void exit(@SiteNumber int site, @Advice.Enter Object token, @Advice.Thrown Throwable thrown,
        @Advice.Return(readOnly = false, typing = Assigner.Typing.DYNAMIC) Object result) {
      if (token == Boolean.TRUE) {
        result = token;
      } else if (token != null) {
        Bridge.instance.exit(site, token, result, thrown);
      }
    }
  }
}
