// Everything from the server becomes a text node, never markup.

/** @typedef {Node | string | number} Content */

const refreshMillis = 500;
const timeoutMillis = 5000;

/** @type {Record<string, string>} */
const tones = {
  running: "good", alive: "good", ok: "good",
  "pre-suspend": "busy", suspending: "busy", stopping: "busy", starting: "busy", waiting: "busy", "in-doubt": "busy",
  fenced: "bad", failed: "bad", timeout: "bad", skipped: "bad", killed: "bad", heuristic: "bad", expired: "bad",
};

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} className @param {...Content} children @returns {HTMLElement} */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.map((child) => (child instanceof Node ? child : String(child))));
  return made;
}

/** @param {string} word @returns {HTMLElement} */
const toned = (word) => element("span", tones[word] ?? "quiet", word);

/** @param {string[]} headings @param {Content[][]} rows @param {string} ifEmpty @returns {HTMLElement} */
function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return element("p", "quiet", ifEmpty);
  /** @param {string} tag @param {Content[]} cells */
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return element("table", "", row("th", headings), ...rows.map((cells) => row("td", cells)));
}

/** Leaves what has not changed alone, so that it can be selected. @param {string} id @param {...HTMLElement} children */
function fill(id, ...children) {
  const old = byId(id).childNodes;
  if (old.length !== children.length || children.some((child, i) => !child.isEqualNode(old[i]))) {
    byId(id).replaceChildren(...children);
  }
}

/** @param {number} seconds @returns {string} */
function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** @param {any} status */
function showStatus(status) {
  document.title = `${status.name}: ${status.state}`;
  byId("name").textContent = status.name;
  byId("state").textContent = status.state;
  byId("state").className = `badge ${tones[status.state] ?? "quiet"}`;
  const lease = status.lease_left === undefined ? "" : ` · lease ${duration(status.lease_left)} left`;
  byId("facts").textContent = `fwdsupervisor ${status.version}${status.app_pid ? ` · app pid ${status.app_pid}` : ""}${lease}`;
  byId("waiting").hidden = !status.waiting_for;
  byId("waiting").textContent = status.waiting_for?.text ?? "";
  const labels = { requests: "requests", sessions: "long-lived sessions", transactions: "transactions", held: "held", handed_over: "handed over" };
  fill("work", ...Object.entries(labels).map(([key, label]) => element("span", "", label, element("b", "", status.active[key]))));
}

// From the origin, since fetch refuses an address that has a password in it.
/** @param {string} path @returns {URL} */
const urlOf = (path) => new URL(path, location.origin + location.pathname);

/** @param {any} page @param {boolean} mayCancel */
function showWork(page, mayCancel) {
  const rows = page.work.map((/** @type {any} */ work) => {
    const button = element("button", "", "Cancel");
    button.dataset.id = work.id;
    const action = work.cancelled ? toned("cancelled") : mayCancel ? button : element("code", "quiet", `fwdsupervisor work cancel ${work.id}`);
    return [work.id, work.kind, work.place ? `${work.text} on ${work.place}` : work.text, duration(work.age), action];
  });
  const more = page.next ? "`fwdsupervisor work list` shows the rest." : page.unknown ? `There may be more: ${page.unknown}` : "";
  fill("items", table(["id", "kind", "work", "age", ""], rows, "None."), element("p", "quiet", more));
}

// On the press, since the row may be redrawn before the release.
for (const type of ["pointerdown", "click"]) {
  byId("items").addEventListener(type, async (event) => {
    const id = /** @type {HTMLElement} */ (event.target).dataset.id;
    const byPointer = /** @type {MouseEvent} */ (event).detail > 0;
    if (!id || (type === "click" && byPointer) || !confirm(`Cancel work ${id}? It counts as abandoned.`)) return;
    const reply = await fetch(urlOf(`cancel?id=${encodeURIComponent(id)}`), { method: "POST" });
    byId("refusal").textContent = await reply.text();
  });
}

/** @param {any} timeline @param {any} status */
function showTimeline(timeline, status) {
  const spent = timeline.hooks.reduce((/** @type {number} */ sum, /** @type {any} */ hook) => sum + hook.seconds, 0);
  const begun = spent > 0 || timeline.hooks.some((/** @type {any} */ hook) => hook.result !== "pending");
  const scale = Math.max(spent, timeline.timeout, 1);
  let start = 0;
  const rows = timeline.hooks.map((/** @type {any} */ hook) => {
    const result = hook.result === "pending" && hook.name === status.waiting_for?.hook ? "waiting" : hook.result;
    if (result === "pending") return [hook.name, toned(begun ? "to come" : ""), "", element("div", "track")];
    const bar = element("div", `bar ${tones[result]}`);
    bar.style.marginLeft = `${Math.min((100 * start) / scale, 99.4)}%`;
    bar.style.width = `${(100 * hook.seconds) / scale}%`;
    start += hook.seconds;
    const outcome = element("span", "", toned(result), hook.error ? `: ${hook.error}` : "");
    return [hook.name, outcome, duration(hook.seconds), element("div", "track", bar)];
  });
  const lost = timeline.abandoned.reduce((/** @type {number} */ sum, /** @type {any} */ work) => sum + (work.count ?? 1), 0);
  const limit = timeline.timeout < 0 ? "with no time limit" : `of ${duration(timeline.timeout)}`;
  byId("budget").textContent = begun
    ? `${duration(spent)} ${limit}; finished ${timeline.finished}, abandoned ${lost}`
    : "A stop would run these, from the top.";
  fill("timeline", table(["hook", "result", "time", ""], rows, "The stack is unwound."));
}

/** @param {any[]} members */
function showMembers(members) {
  const rows = members.map((m) => [
    m.name,
    element("span", "", toned(m.state), m.disk ? element("span", "bad", ` (its disk is ${m.disk})`) : ""),
    [m.condition ?? m.status, m.reason].filter(Boolean).join(": "),
    m.group && m.state === "alive" ? `${m.live ? "live" : "backup"} in ${m.group}` : m.role,
    element("span", "", m.leader ? "leader" : m.voter ? "voter" : "", m.critical && members.length > 1 ? element("span", "bad", " (its loss stops the cluster)") : ""),
    m.weight,
    m.address ?? "",
    m.service ?? "",
  ]);
  fill("members", table(["name", "state", "status", "role", "vote", "weight", "address", "service"], rows, "No member is known yet."));
}

/** @param {any[]} locks */
function showLocks(locks) {
  /** @param {any[]} parties @param {number} total */
  const list = (parties, total) => element("div", "",
    ...parties.map((p) => element("div", "", p.name || p.session, element("span", "quiet", ` on ${p.member}, ${p.mode}`))),
    total > parties.length ? element("div", "quiet", `and ${total - parties.length} more`) : "");
  const rows = locks.map((lock) => [list(lock.waiters, lock.waiting), lock.key ?? `${lock.prefix}* (prefix)`, list(lock.holders, lock.holding)]);
  fill("locks", table(["waiting, in order", "for the lock", "held by"], rows, "Nobody waits for a lock."));
}

/** @param {any} status */
function showTransactions(status) {
  const lists = { heuristic: status.heuristic, "in-doubt": status.in_doubt, expired: status.expired };
  const rows = Object.entries(lists).flatMap(([state, list]) => list.map((/** @type {any} */ tx) => [
    toned(state),
    tx.error ? `${tx.id}: unknown (${tx.error})` : tx.count ? `${tx.id}: ${tx.count}` : tx.id,
    tx.owner ?? "",
    tx.age === undefined ? "" : duration(tx.age),
  ]));
  fill("transactions", table(["state", "id", "owner", "age"], rows, "None."));
}

/** @type {Date | undefined} */
let heard;

async function refresh() {
  try {
    const reply = await fetch(urlOf("state.json"), { signal: AbortSignal.timeout(timeoutMillis) });
    if (!reply.ok) throw new Error(reply.statusText);
    const state = await reply.json();
    showStatus(state.status);
    showWork(state.work, state.may_cancel);
    showTimeline(state.timeline, state.status);
    showMembers(state.members);
    showLocks(state.contended);
    showTransactions(state.status);
    heard = new Date();
    byId("silent").hidden = true;
  } catch {
    byId("silent").hidden = false;
    byId("silent").textContent = `The supervisor does not answer${heard ? `; this is how it was at ${heard.toLocaleTimeString()}` : ""}.`;
  }
  document.body.classList.toggle("stale", !byId("silent").hidden);
  setTimeout(refresh, refreshMillis);
}

refresh();
