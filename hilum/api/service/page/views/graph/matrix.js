// Co-occurrence of a corpus's commonest findings, as a heat map.

import { byId, el, fill } from "../../dom.js";
import { capital, count } from "../../format.js";
import { MEASURES, strength } from "./measures.js";

const MOST = 20;

export function drawMatrix({ finding, findings, corpus, measure }) {
  const occurring = [...corpus.findings.keys()]
    .filter((n) => corpus.positives[n])
    .toSorted((a, b) => corpus.positives[b] - corpus.positives[a]);
  const own = corpus.findings.indexOf(finding.id);
  const shown = occurring.filter((n, place) => place < MOST || n === own);
  const name = (n) => capital(findings.get(corpus.findings[n]).name);
  const [values, { write, meaning }] = [corpus[measure], MEASURES[measure]];
  const greatest = Math.max(...shown.flatMap((a) => shown.map((b) => values[a][b] ?? 0)));
  const brief = (value) => (measure === "count" && value > 999 ? `${(value / 1000).toFixed(1)}k` : write(value));

  const cell = (a, b) => {
    if (values[a][b] == null) return el("td", { class: "unpaired" });
    const power = strength(measure, values[a][b], greatest);
    const title = `${name(b)} in ${count(corpus.count[a][b])} of ${count(corpus.positives[a])} studies with ${name(a).toLowerCase()}`;
    return el("td", { title, class: power < 0 && "below", style: { "--power": `${70 * Math.abs(power)}%` } }, brief(values[a][b]));
  };
  const header = (n, scope) =>
    el("th", { scope, class: n === own && "own" }, el("a", { href: `#graph/${corpus.findings[n]}`, title: name(n) }, name(n)));

  fill(byId("matrix"), el("table", {},
    el("tr", {}, el("td"), shown.map((b) => header(b, "col"))),
    shown.map((a) => el("tr", { class: a === own && "own" }, header(a, "row"), shown.map((b) => cell(a, b))))));
  byId("matrix-caption").textContent =
    `For the row's finding, ${meaning}. Hatched: a finding with itself or its own ancestor. ` +
    (occurring.length > shown.length ? `The commonest of ${occurring.length} findings are shown.` : "");
}
