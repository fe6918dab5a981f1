package io.github.fwdsupervisor.agent;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Modifier;
import java.util.Map;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.ClassFileVersion;
import net.bytebuddy.dynamic.loading.ClassLoadingStrategy;
import net.bytebuddy.implementation.InvocationHandlerAdapter;
import net.bytebuddy.matcher.ElementMatchers;

/** Subclasses a server's wrapper class to override some of its getters. A proxy would not do: the server unwraps only its own. */
final class Wrappers {
  private static final String HANDLER = "fwdsupervisorHandler";

  private final ClassValue<Subclass> subclasses;

  private record Subclass(Constructor<?> constructor, Field handler) {}

  Wrappers(String... getters) {
    subclasses = new ClassValue<>() {
      @Override
      protected synchronized Subclass computeValue(Class<?> wrapper) {
        Class<?> made = new ByteBuddy(ClassFileVersion.JAVA_V17).subclass(wrapper)
            .defineField(HANDLER, InvocationHandler.class, Modifier.PUBLIC)
            .method(ElementMatchers.namedOneOf(getters).and(ElementMatchers.takesNoArguments()))
            .intercept(InvocationHandlerAdapter.toField(HANDLER))
            .make().load(wrapper.getClassLoader(), ClassLoadingStrategy.Default.WRAPPER).getLoaded();
        return new Subclass(made.getConstructors()[0], made.getFields()[0]);
      }
    };
  }

  /** A getter that has no answer asks what is wrapped. */
  Object wrap(Class<?> wrapper, Object wrapped, Map<String, Object> answers) throws ReflectiveOperationException {
    Subclass subclass = subclasses.get(wrapper);
    Object made = subclass.constructor.newInstance(wrapped);
    InvocationHandler handler = (self, getter, none) -> {
      Object answer = answers.get(getter.getName());
      return answer != null ? answer : Reflect.call(wrapped, getter.getName());
    };
    subclass.handler.set(made, handler);
    return made;
  }
}
