// The graph view: a list of findings, and the chosen one's relations, codes and terms.

import { byId, choose, el, fill, press, stepThrough } from "../../dom.js";
import { capital, count } from "../../format.js";
import { ask, constant, findingsById, latest } from "../../service.js";
import { details } from "./details.js";
import { drawMatrix } from "./matrix.js";
import { KINDS, drawNetwork } from "./network.js";
import "./sparql.js";

const loading = latest(byId("explorer"), byId("graph-error"));
const [search, matches, corpusChoice, measure] = ["search", "matches", "corpus", "measure"].map(byId);
const hiddenKinds = new Set();
let scene = null; // { finding, findings, corpora, related }
let mode = "network";

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

/** The findings that match, best first, each with the term that matched if its name did not. */
function matching(findings, typed) {
  const wanted = folded(typed).trim();
  const fit = (text) => [folded(text) === wanted, folded(text).startsWith(wanted), folded(text).includes(wanted)].indexOf(true);
  return [...findings.values()]
    .flatMap((finding) => {
      const names = [finding.name, finding.id, finding.nih_label, finding.chexpert_label, finding.snomed, finding.radlex];
      const texts = [...names, ...finding.terms.map((term) => term.text)].filter((text) => text && fit(text) >= 0);
      const [best] = texts.toSorted((a, b) => fit(a) - fit(b));
      return best ? [{ finding, order: fit(best), term: fit(finding.name) < 0 && best }] : [];
    })
    .toSorted((a, b) => a.order - b.order);
}

function listFindings() {
  const option = ({ finding, term }) =>
    el("div", { id: `match-${finding.id}`, role: "option", onclick: () => (location.hash = `graph/${finding.id}`) },
      capital(finding.name), term && el("small", {}, term));
  const found = matching(scene.findings, search.value);
  const groups = Map.groupBy(found, ({ finding }) => finding.category);
  fill(matches, search.value.trim()
    ? found.map(option)
    : [...groups].map(([name, members]) => [el("h3", { role: "presentation" }, name.replaceAll("_", " ")), members.map(option)]));
  choose(matches, byId(`match-${scene.finding.id}`));
}

function render() {
  for (const part of byId("explorer").querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.includes(mode);
  for (const button of byId("modes").children) press(button, button.dataset.mode === mode);
  if (!scene || byId("graph").hidden) return;
  const corpus = scene.corpora[corpusChoice.selectedIndex];
  const relations = scene.related.filter((relation) => (relation.corpus ?? corpus.name) === corpus.name);
  const shown = { ...scene, corpus, relations, measure: measure.value };
  fill(byId("details"), details(shown));
  if (mode === "network") drawNetwork(shown, hiddenKinds);
  if (mode === "matrix") drawMatrix(shown);
}

export function show(id) {
  loading(async (signal) => {
    const [findings, corpora] = await Promise.all([findingsById(), constant("corpora")]);
    // To begin with: the finding that the first corpus pairs most strongly with others.
    const [{ findings: counted, count: pairs }] = corpora;
    const totals = pairs.map((row) => row.reduce((sum, each) => sum + each, 0));
    const finding = findings.get(id) ?? scene?.finding ?? findings.get(counted[totals.indexOf(Math.max(...totals))]);
    const related = await ask(`related?${new URLSearchParams({ finding: finding.id })}`, null, signal);
    const first = !scene;
    scene = { finding, findings, corpora, related };
    if (first) {
      fill(corpusChoice, corpora.map(({ name, studies }) => el("option", { value: name }, `${name} (${count(studies)})`)));
      listFindings();
    }
    const labels = (corpus) => corpus.findings.includes(finding.id);
    if (!labels(corpora[corpusChoice.selectedIndex]) && corpora.some(labels)) corpusChoice.selectedIndex = corpora.findIndex(labels);
    choose(matches, byId(`match-${finding.id}`));
    byId(`match-${finding.id}`)?.scrollIntoView({ block: "nearest" });
    render();
  });
}

function setMode(name) {
  mode = name;
  render();
}

fill(byId("kinds"), Object.entries(KINDS).map(([kind, { title }]) => {
  const onchange = () => {
    if (!hiddenKinds.delete(kind)) hiddenKinds.add(kind);
    render();
  };
  return el("label", { class: kind }, el("input", { type: "checkbox", checked: true, onchange }), title);
}));
for (const button of byId("modes").children) button.onclick = () => setMode(button.dataset.mode);
corpusChoice.onchange = measure.onchange = render;
search.oninput = () => scene && listFindings();
search.onkeydown = (event) => {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter") matches.querySelector("[role=option]")?.click();
  if (by) {
    event.preventDefault();
    stepThrough(matches, by);
  }
};
new ResizeObserver(render).observe(byId("explorer"));

export const keys = [
  [["/"], "Search", () => search.select()],
  [["ArrowDown", "j"], "Next finding", () => stepThrough(matches, 1)],
  [["ArrowUp", "k"], "Previous finding", () => stepThrough(matches, -1)],
  [["n"], "Network", () => setMode("network")],
  [["h"], "Heat map", () => setMode("matrix")],
  [["q"], "SPARQL; Ctrl+Enter runs the query", () => setMode("sparql") ?? byId("query").focus()],
];
