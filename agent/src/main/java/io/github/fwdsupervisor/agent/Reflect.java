package io.github.fwdsupervisor.agent;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Calls into servers, whose classes the agent cannot link against. Each failure is an IllegalStateException. */
final class Reflect {
  private static final ClassValue<Map<String, List<Method>>> METHODS = new ClassValue<>() {
    @Override
    protected Map<String, List<Method>> computeValue(Class<?> type) {
      return new ConcurrentHashMap<>();
    }
  };

  private Reflect() {}

  static boolean has(Object target, String method) {
    return !methods(target.getClass(), method).isEmpty();
  }

  /** Calls the public method that takes these arguments. A Class as target means a static one. */
  static Object call(Object target, String name, Object... arguments) {
    Class<?> type = target instanceof Class<?> itself ? itself : target.getClass();
    for (Method method : methods(type, name)) {
      if (accepts(method, arguments)) {
        try {
          return method.invoke(target, arguments);
        } catch (IllegalAccessException | InvocationTargetException e) {
          throw new IllegalStateException(type.getName() + "#" + name, e);
        }
      }
    }
    throw new IllegalStateException(type.getName() + " has no such " + name);
  }

  static Object field(Object target, String name) {
    try {
      return fieldOf(target, name).get(target);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(target.getClass().getName() + "." + name, e);
    }
  }

  static Field fieldOf(Object target, String name) {
    for (Class<?> type = target.getClass(); type != null; type = type.getSuperclass()) {
      try {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
      } catch (NoSuchFieldException e) {
        continue;
      }
    }
    throw new IllegalStateException(target.getClass().getName() + " has no " + name);
  }

  /** A class as the neighbour's class sees it. */
  static Class<?> type(Object neighbour, String name) throws ClassNotFoundException {
    return Class.forName(name, true, neighbour.getClass().getClassLoader());
  }

  private static List<Method> methods(Class<?> type, String name) {
    Map<String, List<Method>> known = METHODS.get(type);
    List<Method> methods = known.get(name);
    if (methods == null) {
      methods = new ArrayList<>(Arrays.asList(type.getMethods()));
      methods.removeIf(method -> !method.getName().equals(name));
      methods.forEach(Method::trySetAccessible);
      known.put(name, methods);
    }
    return methods;
  }

  private static boolean accepts(Method method, Object[] arguments) {
    if (method.getParameterCount() != arguments.length) {
      return false;
    }
    for (int i = 0; i < arguments.length; i++) {
      Class<?> parameter = method.getParameterTypes()[i];
      Class<?> boxed = parameter == boolean.class ? Boolean.class : parameter.isPrimitive() ? Integer.class : parameter;
      if (!boxed.isInstance(arguments[i])) {
        return false;
      }
    }
    return true;
  }
}
