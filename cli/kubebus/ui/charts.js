// Four small bar charts of the last 15 minutes. Each bar is one step of the history.

import { clock, element, fill, notice, quiet, tone } from "./dom.js";

const OUTCOMES = ["failed", "stalled", "waiting", "paused", "progressing", "ready", "gone"];
const WORKER_TONES = 6;

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat());
  return node;
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const whole = (count) => Math.round(count).toLocaleString("en");
const seconds = (value) => (value < 1 ? `${Math.round(value * 1000)} ms` : `${value.toFixed(1)} s`);

// Whether Prometheus has any of these series at a step. A gap is drawn as one, and never as zero.
const measuredBy = (series) => (step) => Object.values(series).some((values) => values[step] !== null);

// Each of `series` has a name, a tone, values and a summary. They are stacked, or else drawn over each other.
function chart(history, { title, unit, series, format, stacked, isMeasured, whenEmpty }) {
  const steps = [...Array(history.steps).keys()];
  const shown = series.filter((each) => each.values.some(Boolean));
  const heightOf = stacked ? sum : (values) => Math.max(0, ...values);
  const top = Math.max(...steps.map((step) => heightOf(shown.map((each) => each.values[step] ?? 0))));

  function bar(step) {
    const parts = shown.filter((each) => each.values[step]);
    let floor = 0;
    const rectangles = parts.map((each) => {
      // At least a sliver, so that one failure shows beside a thousand successes.
      const height = Math.max(3, (90 * each.values[step]) / top);
      const y = 100 - floor - height;
      if (stacked) floor += height;
      return svg("rect", { class: `mark ${each.tone}`, x: step + 0.1, width: 0.8, y, height });
    });
    const values = parts.map((each) => `${each.name} ${format(each.values[step])}`).join(", ");
    const time = clock((history.start + step * history.step_seconds) * 1000);
    const tooltip = svg("title", {}, `${time}: ${values || (isMeasured(step) ? "none" : "no data")}`);
    const backdrop = svg("rect", { class: isMeasured(step) ? "measured" : "gap", x: step, width: 1, y: 0, height: 100 });
    return svg("g", {}, tooltip, backdrop, rectangles);
  }

  const drawing = { viewBox: `0 0 ${history.steps} 100`, preserveAspectRatio: "none", role: "img", "aria-label": title };
  const key = (className, text) => element("span", `key ${className}`, text);
  return element(
    "figure",
    "card",
    element("figcaption", "bar", element("h2", "", title), top > 0 && quiet(`peak ${format(top)}${unit}`)),
    svg("svg", drawing, steps.map(bar)),
    element("p", "bar axis", quiet("15 min ago"), quiet("now")),
    element(
      "p",
      "legend",
      shown.map((each) => key(each.tone, `${each.name} ${each.summary}`)),
      !shown.length && steps.some(isMeasured) && quiet(whenEmpty),
      !steps.every(isMeasured) && key("gap", "no data"),
    ),
  );
}

function passesChart(history) {
  const rank = (outcome) => OUTCOMES.indexOf(outcome);
  const series = Object.entries(history.passes)
    .sort(([a], [b]) => rank(a) - rank(b))
    .map(([name, values]) => ({ name, values, tone: tone(name), summary: whole(sum(values)) }));
  return chart(history, {
    title: "Passes by outcome",
    unit: ` in ${history.step_seconds} s`,
    series,
    format: whole,
    stacked: true,
    isMeasured: measuredBy(history.passes),
    whenEmpty: "no passes",
  });
}

function queueChart(history) {
  const series = Object.keys(history.queued).sort().map((name, index) => {
    const values = history.queued[name];
    return { name, values, tone: `series${index % WORKER_TONES}`, summary: `up to ${whole(Math.max(...values))}` };
  });
  return chart(history, {
    title: "Queue depth",
    unit: "",
    series,
    format: whole,
    stacked: true,
    isMeasured: measuredBy(history.queued),
    whenEmpty: "empty whenever sampled",
  });
}

function timeChart(history, title, percentiles, whenEmpty) {
  const series = ["p99", "p50"].map((name) => {
    const values = percentiles[name] ?? [];
    return { name, values, tone: name, summary: `up to ${seconds(Math.max(...values))}` };
  });
  return chart(history, {
    title,
    unit: "",
    series,
    format: seconds,
    stacked: false,
    isMeasured: measuredBy(history.passes), // while idle there is no time to show, but nothing is missing
    whenEmpty,
  });
}

export function showCharts(history) {
  if (history.advice) return fill("charts", element("p", "quiet", history.advice));
  fill(
    "charts",
    passesChart(history),
    queueChart(history),
    timeChart(history, "Change to write", history.latency, "no change led to a write"),
    timeChart(history, "Time in a pass", history.pass_time, "no passes"),
  );
}

export const showChartsError = (message) => fill("charts", notice("waiting", `No charts. ${message}`));
