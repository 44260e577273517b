// The list of roots.

import {
  badge, doubted, element, fill, label, link, queryOf, remark, stateAge, stateOf, steadyUnderPointer,
} from "./dom.js";

const inOrder = steadyUnderPointer("roots", (root) => `${root.worker} ${queryOf(root.object)}`);

function why({ degraded, sync, reason, message }) {
  return [
    degraded.length > 0 && `Degraded: ${degraded.join(", ")}. `,
    sync === "OutOfSync" && reason !== sync && "OutOfSync. ",
    (message.startsWith(reason) ? [message] : [reason, message]).filter(Boolean).join(": "),
  ];
}

// Every row has its second line, so that one which changes state does not push the others about.
function row(root, selected) {
  const node = link(root.object, "root", [
    badge(root.hasLeft ? "left" : stateOf(root)),
    element("span", "name", label(root.object)),
    remark([element("span", "age", stateAge(root)), ` · ${root.worker}`]),
    element("span", "why quiet", root.hasLeft ? "It is gone, or no longer belongs in this list." : why(root)),
  ]);
  if (queryOf(root.object) === selected) node.setAttribute("aria-current", "true");
  return doubted(root.worker, node);
}

export function showRoots({ roots, matching }, filter, selected) {
  const [shown, hidden] = [inOrder(roots, filter), matching - roots.length];
  fill("count", String(matching));
  fill(
    "roots",
    shown.map((root) => row(root, selected)),
    !shown.length && element("p", "quiet", filter ? "No root matches." : "No root has had a pass yet."),
    hidden > 0 && element("p", "quiet", `${hidden} more. Narrow the filter to see them.`),
  );
}
