// The diagram from the API server, through the watcher and the queues, to the workers.

import { badge, byId, counted, doubted, duration, element, fill, quiet } from "./dom.js";

const RATE_SECONDS = 5;
const STATES = ["failed", "stalled", "waiting", "overdue", "paused", "progressing", "ready"];
const samples = [];

// Per second, over the recent overviews. Never negative, although a counter starts again at zero when NATS is wiped.
function rate(counter) {
  const first = samples[0];
  const last = samples.at(-1);
  return Math.max(0, (counter(last) - counter(first)) / (last.clock - first.clock)) || 0;
}

const wireClass = (perSecond) => (perSecond ? "wire moving" : "wire");
const rateText = (perSecond, noun) => `${perSecond.toFixed(perSecond < 10 ? 1 : 0)} ${noun}/s`;
const lines = (...texts) => texts.map((text) => element("p", "quiet", text));

function lane(worker) {
  const passes = rate((sample) => sample.workers.find((each) => each.name === worker.name)?.deliveries);
  const wait = worker.queued ? `, oldest ${duration(worker.oldest_wait_seconds)}` : "";
  const roots = { ...worker.roots, overdue: worker.overdue, progressing: worker.roots.progressing - worker.overdue };
  const queue = element("div", "card queue", `${worker.queued} queued${wait} · ${worker.in_flight} in flight`);
  queue.title = "In flight: passes that are running, and roots that wait for a retry.";
  const card = element(
    "div",
    worker.replicas.length ? "card" : "card down",
    element("h2", "", worker.name),
    quiet(counted(worker.replicas.length, "replica")),
    STATES.map((state) => roots[state] && badge(state, `${roots[state]} ${state}`)),
  );
  const wire = element("div", wireClass(passes), rateText(passes, "passes"));
  return doubted(worker.name, element("div", "lane", element("div", "wire"), queue, wire, card));
}

export function showApiServerDown() {
  fill("cluster", element("h2", "", "API server"), badge("failed", "cannot be reached"));
  byId("cluster").classList.add("down");
}

function showApiServer({ kinds }) {
  const objects = kinds.reduce((sum, each) => sum + each.objects, 0);
  fill("cluster", element("h2", "", "API server"), lines(counted(kinds.length, "watched kind"), counted(objects, "object")));
  byId("cluster").classList.remove("down");
  byId("cluster").title = kinds.map((each) => `${each.kind}: ${each.objects}`).join("\n");
}

export function showFlow(overview) {
  samples.push(overview);
  while (samples.length > 2 && overview.clock - samples[1].clock > RATE_SECONDS) samples.shift();
  const { watcher, workers, server_answers: serverAnswers } = overview;
  if (serverAnswers) showApiServer(watcher);
  else showApiServerDown();
  const changes = rate((sample) => sample.watcher.changes);
  byId("changes").className = wireClass(changes);
  fill("changes", rateText(changes, "changes"));
  const counts = [`${watcher.active.length} active`, `${watcher.standby.length} on standby`];
  fill("watcher", element("h2", "", "watcher"), serverAnswers ? lines(...counts) : lines("needs the API server"));
  byId("watcher").classList.toggle("down", serverAnswers && !watcher.active.length);
  fill("workers", workers.length ? workers.map(lane) : element("div", "card down", "No worker has started."));
}
