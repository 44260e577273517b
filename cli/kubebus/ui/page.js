// Polls the server, says how far the page can be trusted, and keeps the view in the URL: ?filter=WORDS#OBJECT

import { showCharts, showChartsError } from "./charts.js";
import { showExplanation, showTree } from "./detail.js";
import { age, badge, byId, clock, counted, doubtedWorkers, element, fill, notice } from "./dom.js";
import { showFleet, showFleetError } from "./fleet.js";
import { showApiServerDown, showFlow } from "./flow.js";
import { showPipelines, showPipelinesError } from "./pipelines.js";
import { showRoots } from "./roots.js";

const POLL_MS = 1000;
const CHARTS_POLL_MS = 5000;
const FLEET_POLL_MS = 5000;
const PIPELINES_POLL_MS = 3000;
const TREE_POLL_MS = 15000; // a tree lists every kind
const STALE_MS = 7000;
const GIVE_UP_MS = 30000;

const selected = () => location.hash.slice(1);
const filter = () => new URLSearchParams(location.search).get("filter") ?? "";

const openedAt = Date.now();
let overview = null; // the last good one
let overviewAt = null;
let failure = null; // the banners for the last poll, if it failed
let shownObject = null;
let shownSummary = null;
let isTyping = false;
let isArriving = Boolean(selected()); // by a copied URL, and the user has not touched the page yet

// How far the page can be trusted

function banner({ text, since, detail, severe = true }) {
  const sentence = `${text}${since ? ` since ${clock(since)}` : ""}${detail ? `: ${detail}` : ""}`;
  return notice(severe ? "failed" : "waiting", sentence.endsWith(".") ? sentence : `${sentence}.`);
}

function verdict(isStale, problems) {
  if (isStale) return badge("failed", overview ? "stale" : "offline");
  if (!overview) return badge("loading");
  if (problems.length) return badge(problems.some((each) => each.severe) ? "failed" : "waiting", counted(problems.length, "problem"));
  return overview.troubled ? badge("waiting", `live, ${counted(overview.troubled, "root")} in trouble`) : badge("live");
}

// This runs on a timer of its own, because a server that hangs gives neither an answer nor an error.
function showTrust() {
  const isStale = failure !== null || Date.now() - (overviewAt ?? openedAt) > STALE_MS;
  const problems = isStale ? (failure ?? [{ text: "kubebus ui does not answer" }]) : (overview?.problems ?? []);
  document.body.classList.toggle("stale", isStale);
  document.body.classList.toggle("doubted", isStale || problems.some((each) => each.doubts_everything));
  fill("verdict", verdict(isStale, problems));
  fill("age", isStale && overview && `data is ${age(overviewAt)} old`);
  fill("problems", problems.map(banner), isStale && overview && banner({ text: `What is shown is from ${clock(overviewAt)}` }));
}

// What the server answers

function showOverview(answer, askedAt) {
  // A request that is waiting for the API server would leave the old detail standing.
  if (overview?.server_answers && !answer.server_answers) askDetail();
  [overview, overviewAt, failure] = [answer, askedAt, null];
  doubtedWorkers.clear();
  for (const problem of overview.problems) doubtedWorkers.add(problem.doubts_worker);
  fill("place", `installation ${overview.installation} on ${overview.server}`);
  showFlow(overview);
  showRoots(overview, filter(), selected());
  showTrust();
}

function showOverviewError(message, outages = []) {
  const isExplained = outages.some((each) => message.startsWith(each.text));
  failure = isExplained ? outages : [...outages, { text: message }];
  if (outages.some((each) => each.text.endsWith("API server"))) showApiServerDown();
  showTrust();
}

function showDetail(explanation) {
  // The tree is polled slowly, but it is out of date as soon as the root or one of its children changes state.
  const summary = explanation.passes.map((pass) => [pass.state, pass.wrote.map((each) => [each.exists, each.health])]).join();
  if (shownSummary !== null && shownSummary !== summary) askTree();
  shownSummary = summary;
  showExplanation(explanation);
}

function showDetailError(message) {
  shownSummary = "error"; // so that the tree is asked for as soon as the detail is back
  fill("explanation", notice("failed", message));
  fill("tree");
}

// Polling

async function request(address) {
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(GIVE_UP_MS) });
    return { ok: response.ok, body: await response.json() };
  } catch {
    return { ok: false, body: { error: "kubebus ui does not answer." } };
  }
}

// Shows what `address()` answers, again and again. The function that it returns asks at once.
function poll(address, every, show, showError) {
  let turn = 0;
  let timer;
  let hasAnswered = false;
  return async function ask() {
    const mine = ++turn;
    clearTimeout(timer);
    if (!address() || document.hidden) return;
    const askedAt = Date.now();
    const { ok, body } = await request(address());
    if (mine !== turn) return;
    timer = setTimeout(ask, every);
    if (ok) show(body, askedAt);
    else showError(body.error, body.problems);
    // Each part's first answer makes the page longer, which would push the detail off the screen.
    if (isArriving && !hasAnswered) revealDetail();
    hasAnswered = true;
  };
}

const aboutSelected = (path) => () => selected() && `api/${path}?${selected()}`;
const overviewAddress = () => `api/overview?${new URLSearchParams({ search: filter() })}`;
const askOverview = poll(overviewAddress, POLL_MS, showOverview, showOverviewError);
const askCharts = poll(() => "api/history", CHARTS_POLL_MS, showCharts, showChartsError);
const askFleet = poll(() => "api/fleet", FLEET_POLL_MS, showFleet, showFleetError);
const pipelinesAddress = () => `api/pipelines?${new URLSearchParams({ search: filter() })}`;
const askPipelines = poll(pipelinesAddress, PIPELINES_POLL_MS, showPipelines, showPipelinesError);
const askDetail = poll(aboutSelected("explanation"), 2 * POLL_MS, showDetail, showDetailError);
const askTree = poll(aboutSelected("tree"), TREE_POLL_MS, showTree, (message) => fill("tree", notice("failed", message)));

// The view, and where the focus is

function revealDetail() {
  const { top } = byId("detail").getBoundingClientRect();
  if (top < 0 || top > (isArriving ? 0.3 : 0.7) * innerHeight) byId("detail").scrollIntoView();
}

function focusDetail() {
  byId("detail").focus({ preventScroll: true });
  revealDetail();
}

function focusList() {
  (byId("roots").querySelector("[aria-current]") ?? byId("list")).focus();
}

function showView() {
  isTyping = false;
  byId("search").value = filter();
  askOverview();
  if (shownObject === selected()) return;
  const isFirst = shownObject === null;
  [shownObject, shownSummary] = [selected(), null];
  document.body.classList.toggle("selecting", Boolean(selected()));
  fill("explanation", element("p", "quiet", selected() ? "Loading…" : "Choose a root to see what it read and wrote."));
  fill("tree");
  askDetail();
  askTree();
  if (selected()) focusDetail();
  else if (!isFirst) focusList();
}

// One history entry for each spell of typing, so that Back undoes the filter and not a letter of it.
function storeFilter() {
  const url = new URL(location);
  const text = byId("search").value;
  url.search = text ? new URLSearchParams({ filter: text }) : "";
  history[isTyping ? "replaceState" : "pushState"](null, "", url);
  isTyping = true;
  askOverview();
}

byId("search").addEventListener("input", storeFilter);
byId("search").addEventListener("blur", () => (isTyping = false));
byId("roots").addEventListener("click", (event) => event.target.closest("[aria-current]") && focusDetail());
byId("to-list").addEventListener("click", focusList);
byId("detail").addEventListener("keydown", (event) => event.key === "Escape" && focusList());
for (const type of ["wheel", "pointerdown", "keydown"]) window.addEventListener(type, () => (isArriving = false));
window.addEventListener("popstate", showView); // following a #link fires it too
document.addEventListener("visibilitychange", () => [showTrust, askOverview, askCharts, askFleet, askPipelines, askDetail, askTree].forEach((each) => each()));
setInterval(showTrust, POLL_MS / 2);
showView();
askCharts();
askFleet();
askPipelines();
