// Whatever comes from the cluster enters the page through `element`, as a text node and never as markup.

const POLL_MS = 1000;
const TREE_POLL_MS = 15000; // a tree lists every kind
const RATE_SECONDS = 5;
const STATES = ["failed", "stalled", "waiting", "paused", "progressing", "ready"];
const ROUTINE_CAUSES = {
  requested: "kubebus reconcile",
  resync: "a resync",
  sweep: "the periodic sweep",
  "kind-served": "the arrival of a kind",
};

const byId = (id) => document.getElementById(id);
const samples = [];
let shownSummary = null;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

// Leaves what has not changed alone, so that focus and selected text survive a poll.
function fill(id, ...children) {
  const target = byId(id);
  const fresh = [...element("div", "", ...children).childNodes];
  fresh.forEach((node, index) => {
    const old = target.childNodes[index];
    if (!old) target.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (target.childNodes.length > fresh.length) target.lastChild.remove();
}

const quiet = (text) => element("span", "quiet", text);
const remark = (text) => text && element("span", "remark", text);
const badge = (word, text = word) => word && element("span", `badge ${word.toLowerCase().replace(/\W/g, "")}`, text);
const notice = (tone, text) => element("p", `notice ${tone}`, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const queryOf = ({ group, kind, namespace, name }) => `${new URLSearchParams({ group, kind, namespace, name })}`;
const label = (key) => [quiet(`${key.kind} `), key.namespace ? `${key.namespace}/${key.name}` : key.name];
const selected = () => location.hash.slice(1);

function link(key, className = "", children = label(key)) {
  return Object.assign(element("a", className, children), { href: `#${queryOf(key)}` });
}

function duration(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["m", 60]].find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / size))}${unit}`;
}

const ago = (time) => `${duration((Date.now() - Date.parse(time)) / 1000)} ago`;

// A counter starts again at zero when NATS is wiped.
function rate(counter) {
  const first = samples[0];
  const last = samples.at(-1);
  return Math.max(0, (counter(last) - counter(first)) / (last.clock - first.clock)) || 0;
}

const wireClass = (perSecond) => (perSecond ? "wire moving" : "wire");
const rateText = (perSecond, noun) => `${perSecond.toFixed(perSecond < 10 ? 1 : 0)} ${noun}/s`;

function lane(worker) {
  const passes = rate((sample) => sample.workers.find((each) => each.name === worker.name)?.deliveries);
  const wait = worker.queued ? `, oldest ${duration(worker.oldest_wait_seconds)}` : "";
  return element(
    "div",
    "lane",
    element("div", "wire"),
    element("div", "card queue", `${worker.queued} queued${wait}`),
    element("div", wireClass(passes), rateText(passes, "passes")),
    element(
      "div",
      worker.replicas.length ? "card" : "card down",
      element("h2", "", worker.name),
      quiet(counted(worker.replicas.length, "replica")),
      STATES.map((state) => worker.roots[state] && badge(state, `${worker.roots[state]} ${state}`)),
    ),
  );
}

function showFlow({ watcher, workers }) {
  const objects = watcher.kinds.reduce((sum, each) => sum + each.objects, 0);
  const lines = (...texts) => texts.map((text) => element("p", "quiet", text));
  fill("cluster", element("h2", "", "API server"), lines(counted(watcher.kinds.length, "watched kind"), counted(objects, "object")));
  byId("cluster").title = watcher.kinds.map((each) => `${each.kind}: ${each.objects}`).join("\n");
  const changes = rate((sample) => sample.watcher.changes);
  byId("changes").className = wireClass(changes);
  fill("changes", rateText(changes, "changes"));
  fill("watcher", element("h2", "", "watcher"), lines(`${watcher.active.length} active`, `${watcher.standby.length} on standby`));
  byId("watcher").classList.toggle("down", !watcher.active.length);
  fill("workers", workers.length ? workers.map(lane) : element("div", "card down", "No worker has started."));
  fill(
    "problems",
    !watcher.active.length && notice("failed", "No watcher is active, so changes go unnoticed."),
    watcher.kinds.map((each) => each.error && notice("waiting", `${each.kind} cannot be watched: ${each.error}`)),
  );
}

function rootRow(root) {
  const row = link(root.object, "root", [
    badge(root.state),
    element("span", "", label(root.object)),
    remark(root.worker),
    root.state !== "ready" && element("span", "why quiet", `${root.reason}: ${root.message}`),
  ]);
  if (queryOf(root.object) === selected()) row.setAttribute("aria-current", "true");
  return row;
}

function showOverview(overview) {
  samples.push(overview);
  while (samples.length > 2 && overview.clock - samples[1].clock > RATE_SECONDS) samples.shift();
  const hidden = overview.matching - overview.roots.length;
  fill("place", `installation ${overview.installation} on ${overview.server}`);
  fill("link", badge("live"));
  showFlow(overview);
  fill("count", String(overview.matching));
  fill(
    "roots",
    overview.roots.map(rootRow),
    !overview.matching && element("p", "quiet", byId("search").value ? "No root matches." : "No root has had a pass yet."),
    hidden > 0 && element("p", "quiet", `${hidden} more. Narrow the filter to see them.`),
  );
}

function showOutage(message) {
  fill("link", badge("offline"));
  fill("problems", notice("failed", `What is shown may be old: ${message}`));
}

function list(title, items) {
  const rows = items.map((item) => element("li", "", item));
  return rows.length ? [element("h3", "", title), element("ul", "", rows)] : [];
}

function lastPass(pass) {
  const cause = ROUTINE_CAUSES[pass.cause.type] ?? [link(pass.cause.object), ` ${pass.cause.type}`];
  const mark = (read) => !read.found && badge(read.found === null ? "unreadable" : "absent");
  const health = (each) => each.health ?? (each.exists === null ? "unreadable" : !each.exists && "Missing");
  return [
    element(
      "dl",
      "",
      element("dt", "", "Last pass"),
      element("dd", "", `${ago(pass.finished_at)} by ${pass.worker}`, quiet(`, id ${pass.pass_id}`)),
      element("dt", "", "Woken by"),
      element("dd", "", cause, quiet(`, ${ago(pass.cause.seen_at)}`)),
    ),
    ...list("Read", [
      ...pass.missing_kinds.map((kind) => [kind, badge("absent", "not served")]),
      ...pass.read.map((read) => [link(read.object), mark(read)]),
      ...pass.listed.map((each) => [quiet(each.query), each.members !== null && remark(`${each.members} found`)]),
    ]),
    ...list("Wrote", pass.wrote.map((each) => [link(each.object), badge(health(each)), remark(each.message)])),
  ];
}

function showExplanation({ object, exists, advice, passes, wakes }) {
  // A root that has changed state may have new children.
  const summary = passes.map((pass) => `${pass.state} ${pass.wrote.length}`).join();
  if (shownSummary !== null && shownSummary !== summary) askTree();
  shownSummary = summary;
  const states = passes.map((pass) => badge(pass.state, `${pass.state}: ${pass.reason}`));
  fill(
    "explanation",
    element("div", "bar", element("h2", "", label(object)), exists ? states : badge("absent")),
    passes.map((pass) => pass.message && notice(pass.state, pass.message)),
    advice.map((text) => element("p", "quiet", text)),
    passes.flatMap(lastPass),
    list("A change to it wakes", wakes.map((each) => [link(each.object), badge(each.state), remark(each.how)])),
    !passes.length && !wakes.length && element("p", "quiet", "No root depends on it."),
  );
}

function branch(node) {
  const below = node.children.length > 0 && element("ul", "", node.children.map(branch));
  const line = element("div", "node", link(node), badge(node.health?.status), remark(node.health?.message));
  line.title = node.health?.message ?? "";
  return element("li", "", line, below);
}

function showTree(nodes) {
  fill("tree", nodes.length > 0 && [element("h3", "", "Resource tree"), element("ul", "", nodes.map(branch))]);
}

// Shows what `address()` answers, again and again. The function that it returns asks at once.
function poll(address, every, show, showError) {
  let turn = 0;
  let timer;
  return async function ask() {
    const mine = ++turn;
    clearTimeout(timer);
    if (!address()) return;
    if (!document.hidden) {
      try {
        const response = await fetch(address());
        const body = await response.json();
        if (!response.ok) throw new Error(body.error);
        if (mine === turn) show(body);
      } catch (error) {
        if (mine === turn) showError(error.message);
      }
    }
    if (mine === turn) timer = setTimeout(ask, every);
  };
}

const aboutSelected = (path) => () => selected() && `api/${path}?${selected()}`;
const failing = (id) => (message) => fill(id, notice("failed", message));
const askOverview = poll(() => `api/overview?search=${encodeURIComponent(byId("search").value)}`, POLL_MS, showOverview, showOutage);
const askExplanation = poll(aboutSelected("explanation"), 2 * POLL_MS, showExplanation, failing("explanation"));
const askTree = poll(aboutSelected("tree"), TREE_POLL_MS, showTree, failing("tree"));

function askAll() {
  askOverview();
  askExplanation();
  askTree();
}

function select() {
  fill("explanation", element("p", "quiet", selected() ? "Loading…" : "Choose a root to see what it read and wrote."));
  fill("tree");
  shownSummary = null;
  askAll();
}

byId("search").addEventListener("input", askOverview);
document.addEventListener("visibilitychange", askAll);
window.addEventListener("hashchange", select);
select();
