// The panel about one object: its last pass, what it wakes, and its resource tree.

import { age, badge, doubted, element, fill, label, link, notice, quiet, remark, stateAge, stateOf } from "./dom.js";

const ROUTINE_CAUSES = {
  requested: "kubebus reconcile",
  resync: "a resync",
  sweep: "the periodic sweep",
  "kind-served": "the arrival of a kind",
};

const stateBadge = (root, text = stateOf(root)) => doubted(root.worker, badge(stateOf(root), text));
const fact = (name, ...value) => [element("dt", "", name), element("dd", "", value)];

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
      fact("State", `${pass.state} ${stateAge(pass)}`),
      fact("Last pass", `${age(pass.finished_at)} ago by ${pass.worker}`, quiet(`, id ${pass.pass_id}`)),
      fact("Woken by", cause, quiet(`, ${age(pass.cause.seen_at)} ago`)),
    ),
    list("Read", [
      ...pass.missing_kinds.map((kind) => [kind, badge("absent", "not served")]),
      ...pass.read.map((read) => [link(read.object), mark(read)]),
      ...pass.listed.map((each) => [quiet(each.query), each.members !== null && remark(`${each.members} found`)]),
    ]),
    list("Wrote", pass.wrote.map((each) => [link(each.object), badge(health(each)), remark(each.message)])),
  ];
}

export function showExplanation({ object, exists, advice, passes, wakes }) {
  const states = passes.map((pass) => stateBadge(pass, `${stateOf(pass)}: ${pass.reason}`));
  fill(
    "explanation",
    element("div", "bar", element("h2", "", label(object)), exists ? states : badge("absent")),
    passes.map((pass) => pass.message && doubted(pass.worker, notice(stateOf(pass), pass.message))),
    advice.map((text) => element("p", "quiet", text)),
    passes.map(lastPass),
    list("A change to it wakes", wakes.map((each) => [link(each.object), stateBadge(each), remark(each.how)])),
    !passes.length && !wakes.length && element("p", "quiet", "No root depends on it."),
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
