package io.github.fwdsupervisor;

import io.github.fwdsupervisor.SupervisorException.Code;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import javax.naming.NoInitialContextException;

/** JTA's transactions, in either namespace: those of a given manager, those that the agent sees, or else a container's. */
final class JtaTransactions implements AppTransactions.Source {
  private static final int ACTIVE = 0;
  private static final int COMMITTED = 3;
  /** Marked for rollback, rolled back, and rolling back. */
  private static final Set<Object> DOOMED = Set.of(1, 4, 9);
  private static final String REGISTRY = "TransactionSynchronizationRegistry";

  /** A Transaction and a registry do the same under different names. */
  private record Api(Method status, Method register, Method key) {}

  private static final ClassValue<Api> APIS = new ClassValue<>() {
    @Override
    protected Api computeValue(Class<?> type) {
      return interfaceOf(type, "Transaction")
          .map(api -> new Api(Reflection.method(api, "getStatus"), Reflection.method(api, "registerSynchronization"), null))
          .or(() -> interfaceOf(type, REGISTRY).map(api -> new Api(Reflection.method(api, "getTransactionStatus"),
              Reflection.method(api, "registerInterposedSynchronization"), Reflection.method(api, "getTransactionKey"))))
          .orElseThrow(() -> new SupervisorException(Code.INVALID, type.getName() + " is no transaction of JTA"));
    }
  };

  private final AppTransactions owner;
  private final Supplier<Object> given;
  private final Sessions sessions;
  private final Map<Object, Enlistment> enlisted = new ConcurrentHashMap<>();
  private volatile Object registry;
  private volatile boolean hasNaming = true;

  JtaTransactions(AppTransactions owner, Supplier<Object> given, Sessions sessions) {
    this.owner = owner;
    this.given = given;
    this.sessions = sessions;
  }

  /** Returns what asks a manager for the calling thread's transaction. */
  static Supplier<Object> currentOf(Object manager) {
    Method current = Reflection.method(interfaceOf(manager.getClass(), "TransactionManager").orElseThrow(
        () -> new SupervisorException(Code.INVALID, manager.getClass().getName() + " is no TransactionManager of JTA")), "getTransaction");
    return () -> Reflection.call(current, manager);
  }

  private static Optional<Class<?>> interfaceOf(Class<?> type, String name) {
    return Stream.of("jakarta", "javax")
        .<Class<?>>map(namespace -> Reflection.find(namespace + ".transaction." + name, type.getClassLoader()))
        .filter(api -> api != null && api.isAssignableFrom(type))
        .findFirst();
  }

  @Override
  public boolean isActive() {
    return active() != null;
  }

  /** One that can only roll back needs no lock. */
  private Object active() {
    Object current = given != null ? given.get() : owner.agent != null ? owner.agent.jtaTransaction() : null;
    current = current == null ? registry() : current;
    return current != null && status(current).equals(ACTIVE) ? current : null;
  }

  private static Object status(Object current) {
    return Reflection.call(APIS.get(current.getClass()).status, current);
  }

  @Override
  public List<Enlistment> enlist() {
    Object current = active();
    if (current == null) {
      return List.of();
    }
    Api api = APIS.get(current.getClass());
    Object key = api.key == null ? current : Reflection.call(api.key, current);
    Enlistment enlistment = enlisted.get(key);
    if (enlistment == null) {
      enlistment = new Enlistment(owner);
      Class<?> type = api.register.getParameterTypes()[0];
      InvocationHandler handler = synchronization(current, key, enlistment);
      Object synchronization = Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler);
      enlisted.put(key, enlistment);
      try {
        Reflection.call(api.register, current, synchronization);
      } catch (SupervisorException e) {
        enlisted.remove(key);
        throw e;
      }
    }
    return List.of(enlistment);
  }

  private InvocationHandler synchronization(Object current, Object key, Enlistment enlistment) {
    return (proxy, method, arguments) -> {
      switch (method.getName()) {
        case "beforeCompletion" -> {
          if (!DOOMED.contains(status(current))) { // Some managers call it before a rollback too.
            enlistment.beforeCommit(owner.jtaConnections());
          }
        }
        case "afterCompletion" -> {
          enlisted.remove(key);
          enlistment.afterEnd(arguments[0].equals(COMMITTED));
        }
        case "equals" -> {
          return proxy == arguments[0];
        }
        default -> {
          return method.invoke(enlistment, arguments);
        }
      }
      return null;
    };
  }

  /** Only a container's own threads may find it, so each thread looks once. */
  private Object registry() {
    if (registry == null && hasNaming && sessions.ofThread().lookedUp().compareAndSet(false, true)) {
      hasNaming = Reflection.find("javax.naming.InitialContext") != null && Jndi.lookUp(this);
    }
    return registry;
  }

  /** A runtime may lack java.naming. */
  private static final class Jndi {
    /** Returns whether there is a naming service. */
    static boolean lookUp(JtaTransactions into) {
      try {
        into.registry = InitialContext.doLookup("java:comp/" + REGISTRY);
        return true;
      } catch (NamingException | RuntimeException e) {
        return !(e instanceof NoInitialContextException);
      }
    }
  }
}
