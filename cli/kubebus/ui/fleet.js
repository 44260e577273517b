// The grid of clusters by profiles. It stays hidden where no profile has a cluster.

import { badge, byId, counted, doubted, element, fill, heading, link, notice, quiet, remark } from "./dom.js";

const TONES = {
  Provisioned: "ready",
  DryRun: "paused",
  Paused: "paused",
  Pending: "waiting",
  Failed: "failed",
  FailedNonRetriable: "failed",
  Conflict: "failed",
};

function profileHeading({ object, done, clusters, failed }) {
  const name = object.namespace ? `${object.namespace}/${object.name}` : object.name;
  return heading("col", link(object, "", name), remark(`${done} of ${clusters} done${failed ? `, ${failed} failed` : ""}`));
}

function cell(placement) {
  if (!placement) return element("td");
  const { summary, status, entries } = placement;
  const versions = [...new Set(entries.map((entry) => entry.version).filter(Boolean))];
  const text = versions.length > 2 ? counted(entries.length, "item") : versions.join(", ");
  const content = link(summary, "", [badge(TONES[status] ?? "progressing", status), remark(text)]);
  content.title = entries.map((entry) => [entry.name, entry.version, entry.status, entry.message].filter(Boolean).join(" · ")).join("\n");
  return element("td", "", content);
}

const row = (cluster) => element("tr", "", heading("row", quiet(`${cluster.namespace}/`), cluster.name), cluster.cells.map(cell));

export function showFleet({ profiles, clusters, more_clusters, more_profiles, warnings }) {
  const more = [more_clusters && counted(more_clusters, "more cluster"), more_profiles && counted(more_profiles, "more profile")].filter(Boolean);
  const table = element(
    "table",
    "",
    element("thead", "", element("tr", "", heading("col", "Cluster"), profiles.map(profileHeading))),
    element("tbody", "", clusters.map(row)),
  );
  byId("fleet").hidden = !clusters.length;
  fill("grid", doubted("helm-template", table));
  fill(
    "grid-notes",
    warnings.map((text) => notice("waiting", text)),
    more.length > 0 && element("p", "quiet", `${more.join(" and ")}, none worse than these. kubebus fleet lists them all.`),
  );
}

export function showFleetError(message) {
  fill("grid");
  fill("grid-notes", notice("failed", message));
}
