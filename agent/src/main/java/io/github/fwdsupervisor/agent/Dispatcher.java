package io.github.fwdsupervisor.agent;

import java.util.List;

/** Passes calls from woven code to the sites, and keeps the agent's failures from the app. */
final class Dispatcher extends Bridge {
  private final Rule[] rules;

  private Dispatcher(List<Rule> rules) {
    this.rules = rules.toArray(new Rule[0]);
  }

  static void install(List<Rule> rules) {
    Bridge.instance = new Dispatcher(rules);
  }

  @Override
  public Object enter(int site, Object self, Object[] arguments) throws Throwable {
    try {
      return rules[site].site().enter(self, arguments);
    } catch (Site.Refusal refusal) {
      throw refusal.getCause();
    } catch (Throwable failure) {
      note(site, failure);
      return null;
    }
  }

  @Override
  public void exit(int site, Object token, Object result, Throwable thrown) {
    try {
      if (token instanceof Site.Exit exit) {
        exit.run(result, thrown);
      }
    } catch (Throwable failure) {
      note(site, failure);
    }
  }

  private void note(int site, Throwable failure) {
    Faults.note("follow " + rules[site].types().get(0) + "#" + rules[site].methods().get(0), failure);
  }
}
