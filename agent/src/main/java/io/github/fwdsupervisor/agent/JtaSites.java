package io.github.fwdsupervisor.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** JTA, of any transaction manager. Managers wrap each other, and only the outermost call counts. */
final class JtaSites {
  /** Committed, rolled back, and no transaction. */
  private static final Set<Integer> FINAL_STATUSES = Set.of(3, 4, 6);

  private final Ledger ledger;
  private final Map<Object, Work> suspended = new ConcurrentHashMap<>();

  JtaSites(Ledger ledger) {
    this.ledger = ledger;
  }

  List<Rule> rules() {
    List<String> types = new ArrayList<>(Rule.enterprise(".transaction.TransactionManager"));
    types.addAll(Rule.enterprise(".transaction.UserTransaction"));
    // Narayana's have their methods from this class, which implements neither.
    types.add("com.arjuna.ats.internal.jta.transaction.arjunacore.BaseTransaction");
    types.add("com.arjuna.ats.internal.jta.transaction.jts.BaseTransaction");
    List<String> markers = Rule.enterprise("/transaction/SystemException");
    return List.of(
        new Rule(types, markers, List.of("begin/0"), outermost(this::begin)),
        new Rule(types, markers, List.of("commit/0", "rollback/0"), outermost(this::complete)),
        new Rule(types, markers, List.of("suspend/0"), outermost(this::suspend)),
        new Rule(types, markers, List.of("resume/1"), outermost(this::resume)));
  }

  private static Site outermost(Site site) {
    return (self, arguments) -> {
      Caller caller = Caller.current();
      if (caller.manager == null && Reflect.has(self, "getTransaction")) {
        caller.manager = self;
      }
      if (caller.inTransactionManager) {
        return null;
      }
      Site.Exit exit = (Site.Exit) site.enter(self, arguments);
      caller.inTransactionManager = true;
      return Site.atExit((result, thrown) -> {
        caller.inTransactionManager = false;
        try {
          exit.run(result, thrown);
        } finally {
          caller.manager = null;
        }
      });
    };
  }

  private Site.Exit begin(Object manager, Object[] arguments) throws Site.Refusal {
    Work work = ledger.begin(Kind.TRANSACTION, "JTA");
    if (work == null) {
      throw new Site.Refusal();
    }
    return (result, thrown) -> {
      if (thrown != null) {
        ledger.drop(work);
        return;
      }
      Caller caller = Caller.current();
      associate(caller, work);
      Object named = caller.manager == null ? behind(manager) : caller.manager;
      Object transaction = named == null ? null : Reflect.call(named, "getTransaction");
      work.jta = transaction;
      work.isOver = () -> transaction == null ? !caller.thread.isAlive() : hasEnded(transaction);
    };
  }

  /** Narayana's UserTransaction calls no TransactionManager. */
  private static Object behind(Object userTransaction) throws ClassNotFoundException {
    return userTransaction.getClass().getName().startsWith("com.arjuna.")
        ? Reflect.call(Reflect.type(userTransaction, "com.arjuna.ats.jta.TransactionManager"), "transactionManager")
        : null;
  }

  /** A manager gives a thread a transaction only if the thread's last one has ended. */
  private void associate(Caller caller, Work work) {
    if (caller.transaction != null && caller.transaction != work) {
      ledger.end(caller.transaction);
    }
    caller.transaction = work;
  }

  private Site.Exit complete(Object manager, Object[] arguments) {
    Caller caller = Caller.current();
    Work work = caller.transaction;
    if (work != null) {
      work.isOver = null; // the status is final before the calls that follow completion
    }
    return (result, thrown) -> {
      caller.transaction = null;
      if (work != null) {
        ledger.end(work);
      }
    };
  }

  private Site.Exit suspend(Object manager, Object[] arguments) {
    return (transaction, thrown) -> {
      Caller caller = Caller.current();
      Work work = caller.transaction;
      if (work == null || thrown != null) {
        return;
      }
      // The thread still carries it, since it may need another transaction before it resumes this one.
      caller.transaction = null;
      if (transaction == null) {
        ledger.end(work);
        return;
      }
      suspended.put(transaction, work);
      work.wasSuspended = true;
      work.isOver = () -> hasEnded(transaction) && suspended.remove(transaction, work);
    };
  }

  private Site.Exit resume(Object manager, Object[] arguments) {
    Object transaction = arguments[0];
    return (result, thrown) -> {
      if (transaction == null || thrown != null) {
        return;
      }
      Work work = suspended.remove(transaction);
      if (work == null || !ledger.takeOver(work, 0)) {
        work = ledger.adopt(Kind.TRANSACTION, "JTA"); // another server has begun it
      }
      work.jta = transaction;
      work.isOver = () -> hasEnded(transaction);
      associate(Caller.current(), work);
    };
  }

  private static boolean hasEnded(Object transaction) {
    return FINAL_STATUSES.contains((Integer) Reflect.call(transaction, "getStatus"));
  }
}
