// The ranked list: each finding before and after reasoning.

import { el } from "../../dom.js";
import { capital, probability } from "../../format.js";

const RANKS = {
  after: (a, b) => b.called - a.called || b.probability - a.probability,
  before: (a, b) => b.detector_called - a.detector_called || b.detector_score - a.detector_score,
};

export const ranked = (findings, by) => findings.toSorted(RANKS[by]);

// A square root spreads the low end, where the thresholds of rare findings lie.
const along = (value) => `${100 * Math.sqrt(value)}%`;

export function findingRow(found, onclick) {
  const change = found.called !== found.detector_called && (found.called ? "added" : "dropped");
  const [before, after] = [found.detector_score, found.probability].map(probability);
  return el(
    "div",
    { id: `finding-${found.finding}`, role: "option", class: `finding ${found.called ? "called" : ""}`, onclick },
    el("span", { class: "name" },
      capital(found.name),
      found.called && el("span", { class: "unseen" }, ", called"),
      found.called && found.critical && el("span", { class: "tag critical" }, "critical"),
      change && el("span", { class: "tag changed", title: `The call was ${change} by reasoning` }, change)),
    el("span", { class: "before number", title: `The detector's score${found.detector_called ? ", a call" : ""}` }, before),
    el("span", { class: "after number", title: "The probability after reasoning" }, after),
    el("span", { class: "gauge", title: `Called from ${probability(found.threshold)}` },
      el("i", { class: "level", style: { width: along(found.probability) } }),
      el("i", { class: "score", style: { left: along(found.detector_score) } }),
      el("i", { class: "threshold", style: { left: along(found.threshold) } })),
  );
}
