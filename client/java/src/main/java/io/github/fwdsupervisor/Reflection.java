package io.github.fwdsupervisor;

import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;

/** Calls what the client cannot link against: the agent, and JTA in its two namespaces. */
final class Reflection {
  private Reflection() {}

  /** Returns null if the client's loader has no such class. */
  static Class<?> find(String name) {
    return find(name, Reflection.class.getClassLoader());
  }

  static Class<?> find(String name, ClassLoader loader) {
    try {
      return Class.forName(name, false, loader);
    } catch (ClassNotFoundException | LinkageError e) {
      return null;
    }
  }

  /** Returns the type's one method of that name. */
  static Method method(Class<?> type, String name) {
    return Arrays.stream(type.getMethods()).filter(method -> method.getName().equals(name)).findAny().orElseThrow();
  }

  static Object call(Method method, Object target, Object... arguments) {
    try {
      return method.invoke(target, arguments);
    } catch (IllegalAccessException | InvocationTargetException e) {
      Throwable cause = e.getCause() == null ? e : e.getCause();
      throw new SupervisorException(Code.CONFLICT, "cannot join the thread's transaction: " + method.getName() + " gave " + cause, cause);
    }
  }
}
