// The part of the detail that only an Application has: its sources, its destination and its objects.

import { badge, counted, doubted, element, fact, label, link, list, quiet, remark } from "./dom.js";

const short = (revision) => (/^[0-9a-f]{40}$/.test(revision) ? revision.slice(0, 7) : revision);

function source({ repository, path, chart, target, revision }) {
  return [
    fact("Repository", repository),
    chart && fact("Chart", chart),
    path && fact("Path", path),
    fact("Revision", short(target), revision && revision !== target && quiet(` (${short(revision)})`)),
  ];
}

export function applicationParts(application, passes) {
  const { sources, cluster, namespace, elsewhere, sync, health, operation, objects, more_objects: more } = application;
  const isPaused = passes.some((pass) => pass.state === "paused");
  const [phase, ...said] = operation.split(": ");
  const isSaidAbove = passes.some((pass) => pass.message.includes(said.join(": ")));
  // A link would look for the object in our own cluster.
  const name = (key) => (elsewhere ? element("span", "", label(key)) : link(key));
  const row = (each) => [name(each.object), badge(each.sync), badge(each.health), remark(each.message)];
  const parts = element(
    "div",
    isPaused ? "doubted" : "",
    element(
      "dl",
      "",
      sources.map(source),
      fact("Destination", cluster, namespace && quiet(`, namespace ${namespace}`)),
      fact("Status", badge(sync), " ", badge(health), isPaused && quiet(" when it was paused")),
      operation && fact("Last sync", isSaidAbove ? phase : operation),
    ),
    list(elsewhere ? "Objects in its destination cluster" : "Objects", objects.map(row)),
    more > 0 && element("p", "quiet", `${counted(more, "more object")}. kubebus app get lists them all.`),
  );
  return doubted("application", parts);
}
