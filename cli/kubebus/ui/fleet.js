// The grid of clusters by profiles. It stays hidden where no profile has a cluster.

import {
  badge, byId, counted, doubted, element, fact, fill, heading, link, list, notice, queryOf, quiet, remark,
  steadyUnderPointer,
} from "./dom.js";

const MOST_VERSIONS = 6; // in a cell; its detail has all
const TONES = {
  Provisioned: "ready",
  DryRun: "paused",
  Paused: "paused",
  Pending: "waiting",
  Failed: "failed",
  FailedNonRetriable: "stalled",
  Conflict: "conflict",
};

const inOrder = steadyUnderPointer("grid", (cluster) => `${cluster.type} ${cluster.namespace}/${cluster.name}`);
const statusBadge = (status) => badge(TONES[status] ?? "progressing", status);
const release = (text) => element("span", "remark release", text);
let placements = new Map(); // by the address of their ClusterSummary

function profileHeading({ object, done, clusters, failed }) {
  const name = object.namespace ? `${object.namespace}/${object.name}` : object.name;
  return heading("col", link(object, "", name), remark(`${done} of ${clusters} done${failed ? `, ${failed} failed` : ""}`));
}

function cell(placement) {
  if (!placement) return element("td");
  const { summary, status, entries } = placement;
  const versioned = entries.filter((entry) => entry.version);
  const versions = versioned.slice(0, MOST_VERSIONS).map((entry) => `${entry.name} ${entry.version}`);
  if (versioned.length > MOST_VERSIONS) versions.push(`and ${versioned.length - MOST_VERSIONS} more`);
  const content = link(summary, "", [
    statusBadge(status),
    entries.length === 1 ? remark(entries[0].version) : element("span", "releases", versions.map(release)),
  ]);
  content.title = entries.map((entry) => [entry.name, entry.version, entry.status, entry.message].filter(Boolean).join(" · ")).join("\n");
  return element("td", "", content);
}

// What a cell stands for, for the detail of its ClusterSummary. A Pending cluster may have none yet to say why.
export function placementParts(summary) {
  const placement = placements.get(queryOf(summary));
  if (!placement) return null;
  const { cluster, profile, status, entries } = placement;
  const reason = entries.find((entry) => entry.status === status)?.message;
  const row = (entry) => [entry.name, remark(entry.version), statusBadge(entry.status), entry.message !== reason && remark(entry.message)];
  const parts = element(
    "div",
    "",
    reason && notice(TONES[status] ?? "progressing", `${status}: ${reason}`),
    element(
      "dl",
      "",
      fact("Cluster", `${cluster.namespace}/${cluster.name}`),
      fact("Profile", link(profile.object), profile.message && quiet(`: ${profile.message}`)),
    ),
    list("Releases and manifests", entries.map(row)),
  );
  return doubted("helm-template", parts);
}

function row({ namespace, name, cells, hasLeft }) {
  return element("tr", "", heading("row", quiet(`${namespace}/`), name), cells.map((each) => cell(!hasLeft && each)));
}

export function showFleet({ profiles, clusters, more_clusters, more_profiles, warnings }) {
  placements = new Map(
    clusters.flatMap((cluster) =>
      cluster.cells.flatMap((each, column) => (each ? [[queryOf(each.summary), { ...each, cluster, profile: profiles[column] }]] : [])),
    ),
  );
  const more = [more_clusters && counted(more_clusters, "more cluster"), more_profiles && counted(more_profiles, "more profile")].filter(Boolean);
  const table = element(
    "table",
    "",
    element("thead", "", element("tr", "", heading("col", "Cluster"), profiles.map(profileHeading))),
    element("tbody", "", inOrder(clusters).map(row)),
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
  placements.clear();
  fill("grid");
  fill("grid-notes", notice("failed", message));
}
