// The panel about one object: its last pass, what it wakes, and its resource tree.

import { applicationParts } from "./application.js";
import {
  age, badge, doubted, element, fact, fill, label, link, list, notice, quiet, remark, stateAge, stateOf,
} from "./dom.js";
import { placementParts } from "./fleet.js";

const ELSEWHERE = "in its destination cluster";
const ROUTINE_CAUSES = {
  pushed: "a push to its repository",
  requested: "kubebus reconcile",
  resync: "a resync",
  sweep: "the periodic sweep",
  "kind-served": "the arrival of a kind",
};

const stateBadge = (root, text = stateOf(root)) => doubted(root.worker, badge(stateOf(root), text));

function lastPass(pass) {
  const { object, type, elsewhere } = pass.cause;
  const cause = ROUTINE_CAUSES[type] ?? (elsewhere ? [label(object), ` ${type} ${ELSEWHERE}`] : [link(object), ` ${type}`]);
  const mark = (read) => !read.found && badge(read.found === null ? "unreadable" : "absent");
  const health = (each) => each.health ?? (each.exists === null ? "unreadable" : !each.exists && "Missing");
  const written = (each) => [link(each.object), badge(each.deleted ? "deleted" : health(each)), remark(each.message)];
  return [
    element("h3", "", "Last pass"),
    element(
      "dl",
      "",
      fact("State", `${pass.state} ${stateAge(pass)}`),
      fact("Finished", `${age(pass.finished_at)} ago by ${pass.worker}`, quiet(`, id ${pass.pass_id}`)),
      fact("Woken by", cause, quiet(`, ${age(pass.cause.seen_at)} ago`)),
    ),
    list("Read", [
      ...pass.missing_kinds.map((kind) => [kind, badge("absent", "not served")]),
      ...pass.read.map((read) => [link(read.object), mark(read)]),
      ...pass.listed.map((each) => [quiet(each.query), each.members !== null && remark(`${each.members} found`)]),
    ]),
    list("Wrote", [...pass.wrote.map(written), ...pass.wrote_elsewhere.map((each) => [label(each.object), remark(ELSEWHERE)])]),
    list("Not written in this pass", pass.not_written.map(written)),
  ];
}

export function showExplanation({ object, exists, advice, passes, wakes, application }) {
  const placement = placementParts(object);
  const states = passes.map((pass) => stateBadge(pass, `${stateOf(pass)}: ${pass.reason}`));
  fill(
    "explanation",
    element("div", "bar", element("h2", "", label(object)), exists ? states : badge("absent", placement ? "not made yet" : "absent")),
    passes.map((pass) => pass.message && doubted(pass.worker, notice(stateOf(pass), pass.message))),
    advice.map((text) => element("p", "quiet", text)),
    placement,
    application && applicationParts(application, passes),
    passes.map(lastPass),
    list("A change to it wakes", wakes.map((each) => [link(each.object), stateBadge(each), remark(each.how)])),
    !passes.length && !wakes.length && !placement && element("p", "quiet", "No root depends on it."),
  );
}

function branch(node) {
  const below = node.children.length > 0 && element("ul", "", node.children.map(branch));
  const line = element("div", "node", link(node), badge(node.health?.status), remark(node.health?.message));
  line.title = node.health?.message ?? "";
  return element("li", "", line, below);
}

export function showTree(nodes) {
  fill("tree", nodes.length > 0 && [element("h3", "", "Resource tree"), element("ul", "", nodes.map(branch))]);
}
