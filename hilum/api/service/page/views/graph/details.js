// A finding's codes, terms and counts.

import { el, table } from "../../dom.js";
import { capital, count, percent } from "../../format.js";
import { MEASURES } from "./measures.js";

const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });

export function details({ finding, findings, corpus, relations }) {
  const link = (id) => el("a", { href: `#graph/${id}` }, capital(findings.get(id).name));
  const positives = corpus.positives[corpus.findings.indexOf(finding.id)];
  const persists = relations.find(({ relation }) => relation === "persists");
  const pairs = relations.filter(({ relation, count }) => relation === "co-occurs" && count);
  const facts = (entries) =>
    el("dl", { class: "facts" }, entries.map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]));
  const lift = (pair) =>
    el("span", { title: `95% interval: ${pair.lift_low.toFixed(2)} to ${pair.lift_high.toFixed(2)}` }, MEASURES.lift.write(pair.lift));
  return [
    el("div", { class: "verdict" }, el("h4", {}, capital(finding.name)), finding.critical && el("span", { class: "tag critical" }, "critical")),
    facts([
      ["Id", el("code", {}, finding.id)],
      ["Is a", finding.parents.length > 0 && finding.parents.map((id, n) => [n > 0 && ", ", link(id)])],
      ["SNOMED CT", finding.snomed],
      ["RadLex", finding.radlex],
      ["NIH label", finding.nih_label],
      ["CheXpert label", finding.chexpert_label],
    ]),
    el("h3", {}, `In ${corpus.name}`),
    facts([
      ["Studies", positives == null ? "not labelled" : `${count(positives)} of ${count(corpus.studies)} (${percent(positives / corpus.studies)})`],
      ["Persists in", persists && `${percent(persists.probability)} of ${count(persists.of)} next studies`],
    ]),
    pairs.length > 0 && el("div", { id: "pairs" }, table(
      ["With", "Count", "Share", "Lift"],
      pairs.map((pair) => [link(pair.finding), count(pair.count), percent(pair.probability), lift(pair)]),
      ["Count", "Share", "Lift"])),
    [...Map.groupBy(finding.terms, (term) => term.language)].map(([language, terms]) => [
      el("h3", {}, `Terms in ${/^[a-z]{2}$/.test(language) ? LANGUAGES.of(language) : (language ?? "any language")}`),
      el("ul", { class: "terms" }, terms.map((term) => el("li", {}, term.text))),
    ]),
    corpus.sources.map((source) => el("p", { class: "caption" }, `Counts: ${source}`)),
  ];
}
