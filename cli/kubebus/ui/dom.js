// Building blocks for the page. Whatever comes from the cluster enters it through `element`, as text and never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// Gives an element these children. Nodes are updated in place, so that focus and selected text survive a poll.
export function fill(id, ...children) {
  const target = byId(id);
  const focused = target.contains(document.activeElement) ? document.activeElement : null;
  const address = focused?.getAttribute("href");
  patchChildren(target, element("div", "", children));
  if (!address || (focused.isConnected && focused.getAttribute("href") === address)) return;
  // The focused link has moved, as a row does when its state changes, or it has gone.
  const moved = [...target.querySelectorAll("a")].find((link) => link.getAttribute("href") === address);
  (moved ?? target.closest("[tabindex]")).focus({ preventScroll: true });
}

function patchChildren(parent, wanted) {
  const nodes = [...wanted.childNodes];
  nodes.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!old.isEqualNode(node)) patch(old, node);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

function patch(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) old.setAttribute(name, value);
  patchChildren(old, node);
}

export const quiet = (text) => element("span", "quiet", text);
export const remark = (text) => text && element("span", "remark", text);
export const tone = (word) => word.toLowerCase().replace(/\W/g, "");
export const badge = (word, text = word) => word && element("span", `badge ${tone(word)}`, text);
export const notice = (word, ...text) => element("p", `notice ${tone(word)}`, text);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const queryOf = ({ group, kind, namespace, name }) => `${new URLSearchParams({ group, kind, namespace, name })}`;
export const label = (key) => [quiet(`${key.kind} `), key.namespace ? `${key.namespace}/${key.name}` : key.name];

export function link(key, className = "", children = label(key)) {
  return Object.assign(element("a", className, children), { href: `#${queryOf(key)}` });
}

export const fact = (name, ...value) => [element("dt", "", name), element("dd", "", value)];

export function list(title, items) {
  const rows = items.map((item) => element("li", "", item));
  return rows.length ? [element("h3", "", title), element("ul", "", rows)] : [];
}

// Returns a function that puts a list's items in the order to show. While the pointer is on the list, no item moves,
// so a click lands on what was aimed at: new ones go last, and one that has left stays, with `hasLeft` set.
// Another `view`, such as another filter, starts afresh.
export function steadyUnderPointer(id, keyOf) {
  let [isHeld, shown, shownView] = [false, [], undefined];
  byId(id).addEventListener("pointerenter", () => (isHeld = true));
  byId(id).addEventListener("pointerleave", () => (isHeld = false));
  return (items, view) => {
    const held = isHeld && view === shownView ? shown.map((item) => ({ ...item, hasLeft: true })) : [];
    shown = [...new Map([...held, ...items].map((item) => [keyOf(item), item])).values()];
    shownView = view;
    return shown;
  };
}

export function heading(scope, ...children) {
  return Object.assign(element("th", "", children), { scope });
}

export function duration(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["m", 60]].find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / size))}${unit}`;
}

export const age = (time) => duration((Date.now() - new Date(time)) / 1000);

// The time of day, with the date unless that is today.
export function clock(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

export const stateOf = (root) => (root.overdue ? "overdue" : root.state);

// Where the worker does not know when the state began, it has lasted since the last pass at least.
export const stateAge = (root) => (root.since ? `for ${age(root.since)}` : `for ≥ ${age(root.finished_at)}`);

// Workers that are down or behind. What they last reported may no longer hold, so none of it is shown in green.
export const doubtedWorkers = new Set();

export function doubted(worker, node) {
  if (doubtedWorkers.has(worker)) node.classList.add("doubted");
  return node;
}
