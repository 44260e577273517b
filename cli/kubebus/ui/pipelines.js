// For each pipeline, a grid of applications by Stages. It stays hidden where there is no pipeline.

import { age, badge, byId, counted, doubted, element, fill, heading, link, notice, quiet, remark } from "./dom.js";

const EDP = "v2.edp.epam.com";
const TONES = { Succeeded: "ready", Failed: "failed", Superseded: "paused", Recorded: "paused", Pending: "waiting", AwaitingApproval: "waiting" };

const tagsOf = ({ tags }) => Object.entries(tags).map(([application, tag]) => `${application}=${tag}`).join(" ");

// The deploy and then each gate, of which those that are behind it get a tick.
function steps({ phase, gates }) {
  const isDeployed = ["Verifying", "AwaitingApproval", "Succeeded"].includes(phase) || gates.some((gate) => gate.passed);
  const all = [{ name: "deploy", passed: isDeployed }, ...gates];
  return all.map(({ name, passed }) => (passed ? `✓ ${name}` : name)).join(" → ");
}

function progress(namespace, { promotion, queued, heldBy, problem }) {
  const key = promotion && { group: "kubebus.dev", kind: "Promotion", namespace, name: promotion.name };
  const signed = promotion?.approvedBy ? `, approved by ${promotion.approvedBy}` : "";
  return element(
    "td",
    "progress",
    promotion && [
      Object.assign(link(key, "", badge(TONES[promotion.phase] ?? "progressing", promotion.phase)), { title: tagsOf(promotion) }),
      remark(`${promotion.rollbackTo ? "rollback, " : ""}${promotion.by}${signed}`),
      promotion.gates.length > 0 && remark(steps(promotion)),
      promotion.phase !== "Succeeded" && remark(promotion.message),
    ],
    queued > 0 && remark(`${queued} more in the queue`),
    heldBy && remark("A rollback holds its automation."),
    problem && problem !== promotion?.message && notice("waiting", problem),
  );
}

// It leads to the Application, whose resource tree has the workloads.
function cell(namespace, { pipeline, stage, application, tag, verified, health, sync, since }) {
  if (tag === null) return element("td", "", quiet("not deployed"));
  const key = { group: "argoproj.io", kind: "Application", namespace, name: `${pipeline}-${stage}-${application}` };
  const state = sync === "Synced" ? badge(health) : badge(sync);
  return element("td", "", link(key, "", tag), " ", state, remark([verified ? "verified" : "not verified", since && `, ${age(since)}`]));
}

function table({ namespace, name, applications, stages, problem }) {
  const columns = stages.map((stage) =>
    heading("col", link({ group: EDP, kind: "Stage", namespace, name: stage.object }, "", stage.name), remark(stage.triggerType)),
  );
  const title = heading("col", link({ group: EDP, kind: "CDPipeline", namespace, name }, "", [quiet(`${namespace}/`), name]));
  const rows = applications.map((application, index) =>
    element("tr", "", heading("row", application), stages.map((stage) => cell(namespace, stage.applications[index]))),
  );
  const own = (stage) => progress(namespace, { ...stage, problem: stage.problem === problem ? null : stage.problem });
  return [
    element(
      "table",
      "",
      element("thead", "", element("tr", "", title, columns)),
      element("tbody", "", element("tr", "", heading("row", quiet("Promotion")), stages.map(own)), rows),
    ),
    problem && notice("waiting", problem),
  ];
}

export function showPipelines({ pipelines, more }) {
  byId("pipelines").hidden = !pipelines.length;
  fill("stages", doubted("applicationset", element("div", "", pipelines.map(table))));
  fill("stage-notes", more > 0 && element("p", "quiet", `${counted(more, "more pipeline")}. The filter of the roots narrows these too.`));
}

export function showPipelinesError(message) {
  fill("stages");
  fill("stage-notes", notice("failed", message));
}
