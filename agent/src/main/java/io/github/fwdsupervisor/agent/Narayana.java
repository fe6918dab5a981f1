package io.github.fwdsupervisor.agent;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.transaction.xa.Xid;

/** The log and the recovery of WildFly's transaction manager. */
final class Narayana {
  private static final String ARJUNA = "com.arjuna.ats.arjuna.";
  private static final String RECOVERY = "com.arjuna.ats.internal.arjuna.recovery.PeriodicRecovery";
  private static final List<String> LOG_TYPES = List.of(
      "/StateManager/BasicAction/TwoPhaseCoordinator/AtomicAction",
      "/StateManager/BasicAction/TwoPhaseCoordinator/AtomicAction/SubordinateAtomicAction/JCA",
      "/StateManager/BasicAction/TwoPhaseCoordinator/ArjunaTransactionImple");
  /** Of JTA and of JTS. Their global ids are a Uid and then the node's name. */
  private static final Set<Integer> FORMATS = Set.of(131077, 131072);
  private static final int UID_BYTES = 28;
  private static final long SCAN_PAUSE_MILLIS = 1000;

  private final Set<String> heuristic = ConcurrentHashMap.newKeySet();
  /** A listing can miss a record that is being written again. These are such records, now and since the listing began. */
  private final Set<String> rewriting = ConcurrentHashMap.newKeySet();
  private volatile Set<String> rewritten;
  /** Null until it runs. To ask for the log before then would open it with the wrong settings. */
  private volatile Object recovery;
  /** The thread that prompts scans, while that is wanted. */
  private volatile Thread prompter;
  private volatile Thread hasScanned;

  List<Rule> rules() {
    return List.of(
        Rule.inClass(RECOVERY, "run/0", (self, arguments) -> {
          recovery = self;
          return null;
        }),
        // The pause in a scan lets commits in progress end, and a drain has seen to that.
        Rule.inClass(RECOVERY, "doBackoffWait/0", (self, arguments) -> prompter == null ? null : Site.SKIP),
        Rule.inClass(ARJUNA + "coordinator.BasicAction", "updateState/0", (self, arguments) -> noteOutcome(self)));
  }

  private Site.Exit noteOutcome(Object action) {
    String id = Reflect.call(action, "get_uid").toString();
    if (size(action, "heuristicList") > 0 && size(action, "failedList") == 0) {
      heuristic.add(id);
    } else {
      heuristic.remove(id);
    }
    rewriting.add(id);
    return (result, thrown) -> {
      Set<String> listing = rewritten;
      if (listing != null) {
        listing.add(id);
      }
      rewriting.remove(id);
    };
  }

  private static int size(Object action, String list) {
    Object records = Reflect.field(action, list);
    return records == null ? 0 : (Integer) Reflect.call(records, "size");
  }

  /** The ids in the log, and whether each has a heuristic outcome. */
  Map<String, Boolean> log() throws ReflectiveOperationException {
    Map<String, Boolean> records = new HashMap<>();
    if (recovery == null) {
      return records;
    }
    rewritten = ConcurrentHashMap.newKeySet();
    try {
      Set<String> ids = storedIds();
      ids.addAll(rewriting);
      ids.addAll(rewritten);
      ids.forEach(id -> records.put(id, heuristic.contains(id)));
    } finally {
      rewritten = null;
    }
    return records;
  }

  private Set<String> storedIds() throws ReflectiveOperationException {
    Set<String> ids = new HashSet<>();
    Object store = Reflect.call(type(ARJUNA + "objectstore.StoreManager"), "getRecoveryStore");
    Object last = Reflect.call(type(ARJUNA + "common.Uid"), "nullUid");
    Class<?> unpacker = type("com.arjuna.ats.internal.arjuna.common.UidHelper");
    for (String logType : LOG_TYPES) {
      Object uids = type(ARJUNA + "state.InputObjectState").getConstructor().newInstance();
      if (!(Boolean) Reflect.call(store, "allObjUids", logType, uids)) {
        throw new IllegalStateException("cannot list " + logType);
      }
      while ((Boolean) Reflect.call(uids, "notempty")) {
        Object uid = Reflect.call(unpacker, "unpackFrom", uids);
        if (uid.equals(last)) {
          break;
        }
        ids.add(uid.toString());
      }
    }
    return ids;
  }

  /** Tells this server's branches from those of others in the same database. */
  boolean owns(Xid xid) throws ClassNotFoundException {
    byte[] id = xid.getGlobalTransactionId();
    return isNarayanas(xid) && new String(id, UID_BYTES, id.length - UID_BYTES, StandardCharsets.UTF_8)
        .equals(Reflect.call(type(ARJUNA + "coordinator.TxControl"), "getXANodeName"));
  }

  /** The id by which the log knows the branch's transaction, or else one made of the Xid. */
  String idOf(Xid xid) throws ReflectiveOperationException {
    byte[] id = xid.getGlobalTransactionId();
    if (!isNarayanas(xid)) {
      return xid.getFormatId() + ":" + HexFormat.of().formatHex(id);
    }
    return type(ARJUNA + "common.Uid").getConstructor(byte[].class).newInstance(Arrays.copyOf(id, UID_BYTES)).toString();
  }

  private boolean isNarayanas(Xid xid) {
    return recovery != null && FORMATS.contains(xid.getFormatId()) && xid.getGlobalTransactionId().length >= UID_BYTES;
  }

  /** Has recovery scan again and again, or no more. Returns "scanned" once a whole scan has ended, and until then "scanning". */
  String prompt(boolean wanted) {
    if (!wanted) {
      prompter = null;
    } else if (prompter == null && recovery != null) {
      prompter = Threads.daemon("recovery", this::scanWhileWanted);
      prompter.start();
    }
    if (prompter == null) {
      return "";
    }
    return hasScanned == prompter ? "scanned" : "scanning";
  }

  private void scanWhileWanted() {
    Thread self = Thread.currentThread();
    self.setContextClassLoader(recovery.getClass().getClassLoader());
    try {
      scan(); // it may only join one that began before the app was deployed
      while (prompter == self) {
        scan();
        hasScanned = self;
        Thread.sleep(SCAN_PAUSE_MILLIS);
      }
    } catch (InterruptedException | RuntimeException | LinkageError e) {
      Faults.note("run transaction recovery", e);
    }
  }

  private void scan() {
    Object lock = Reflect.field(recovery, "_stateLock");
    synchronized (lock) {
      if (Reflect.call(recovery, "getMode").toString().equals("SUSPENDED")) {
        Reflect.call(recovery, "resumeScan"); // WildFly's own :suspend has paused it
      }
      lock.notifyAll(); // ends the pause of a scan under way
    }
    Reflect.call(recovery, "doWork");
  }

  private Class<?> type(String name) throws ClassNotFoundException {
    return Reflect.type(recovery, name);
  }
}
