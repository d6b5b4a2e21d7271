// One finding, step by step from the detector's score to the result.

import { el } from "../../dom.js";
import { capital, probability, signed } from "../../format.js";

const SOURCES = { finding: "other finding", "is-a": "ontology", excludes: "ontology", "critical-hold": "critical hold" };
const logit = (share) => Math.log(share / (1 - share));
const verdict = (called) => (called ? "called" : "not called");
const sentence = (reason) => `${capital(reason)}.`;

/** The applied steps, with those that are switched off left in their places as `off`. */
function stepsOf(found, whole, without) {
  const steps = found.steps.filter((step) => step.applied);
  whole.steps.filter((step) => step.applied).forEach((step, place) => {
    if (without.has(step.key)) steps.splice(place, 0, { ...step, off: true });
  });
  return steps;
}

/** `whole` is the same finding with all its evidence; `toggle(key)` switches a piece off or on. */
export function waterfall(found, whole, without, toggle) {
  const odds = found.scale === "log-odds";
  const threshold = odds ? Math.max(-20, Math.min(20, logit(found.threshold))) : found.threshold;
  const steps = stepsOf(found, whole, without);
  const levels = steps.reduce((all, step) => [...all, all.at(-1) + (step.off ? 0 : step.delta)], [found.start]);
  const span = [...levels, threshold, ...steps.map((step, n) => levels[n] + step.delta)];
  const margin = Math.max(odds ? 0.3 : 0.02, 0.08 * (Math.max(...span) - Math.min(...span)));
  const [low, high] = [Math.min(...span) - margin, Math.max(...span) + margin];
  const at = (level) => `${(100 * (level - low)) / (high - low)}%`;

  const track = (...marks) =>
    el("div", { class: "track" }, el("i", { class: "threshold", style: { left: at(threshold) } }), marks);
  const point = (title, level, value) =>
    el("li", { class: "point" },
      el("div", { class: "line" },
        el("span", { class: "source" }, title),
        track(el("i", { class: "total", style: { width: at(level) } })),
        el("span", { class: "number" }, probability(value))));
  const row = (step, n) => {
    const [from, to] = [levels[n], levels[n] + step.delta].toSorted((a, b) => a - b);
    const source = SOURCES[step.source] ?? step.source;
    const box = step.switchable &&
      el("input", { type: "checkbox", checked: !step.off, "data-key": step.key, onchange: () => toggle(step.key) });
    return el("li", { class: `step ${step.delta < 0 ? "down" : "up"} ${step.off ? "off" : ""}` },
      el(box ? "label" : "div", { title: box && "Switch this evidence off or on" },
        el("div", { class: "line" },
          el("span", { class: "source" }, box, capital(source)),
          track(el("i", { class: "delta", style: { left: at(from), width: at(low + to - from) } })),
          el("span", { class: "number" }, signed(step.delta))),
        el("p", {}, sentence(step.reason))));
  };
  const counterfactual = ({ key, reason }) =>
    el("li", {}, sentence(reason), key !== "score" && el("button", { class: "quiet", onclick: () => toggle(key) }, "Try"));
  const section = (title, items) => items.length > 0 && [el("h3", {}, title), el("ul", { class: "remarks" }, items)];
  const context = found.steps.filter((step) => !step.applied && !without.has(step.key));

  return [
    el("div", { class: "verdict" },
      el("h4", {}, capital(found.name)),
      el("span", { class: `tag ${found.called ? "called" : ""}` }, verdict(found.called)),
      el("span", { id: "result", class: "number" }, probability(found.probability))),
    // There is always a line here, so that a switch stays under the pointer when it is used.
    el("p", { class: `compared ${without.size ? "changed" : ""}` }, without.size
      ? `With all evidence: ${probability(whole.probability)}, ${verdict(whole.called)}.`
      : `By the detector alone: ${verdict(found.detector_called)}.`),
    el("ol", { class: "steps" },
      point("Detector", found.start, found.detector_score),
      steps.map(row),
      point("Result", found.end, found.probability)),
    el("p", { class: "caption" },
      `The dashed line is the threshold, ${probability(found.threshold)}. Steps are in ${odds ? "log-odds" : "points"}.`),
    section("What would change the call", found.counterfactuals.map(counterfactual)),
    section("In the graph, not applied", context.map((step) => el("li", {}, sentence(step.reason)))),
  ];
}
