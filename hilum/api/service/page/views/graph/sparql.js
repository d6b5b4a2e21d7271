// The SPARQL box.

import { byId, el, fill, table } from "../../dom.js";
import { count } from "../../format.js";
import { ask, latest } from "../../service.js";

const MOST_SHOWN = 500;
const EXAMPLES = {
  "Strongest pairs": `SELECT ?corpus ?finding ?other ?count ?lift WHERE {
  ?pair g:corpus/g:name ?corpus ; g:finding ?finding ; g:other ?other ;
        g:count ?count ; g:lift ?lift .
  FILTER (?count >= 20 && STR(?finding) < STR(?other))
} ORDER BY DESC(?lift) LIMIT 20`,
  "What persists": `SELECT ?corpus ?finding ?persistence ?onset WHERE {
  ?each g:corpus/g:name ?corpus ; g:finding ?finding ;
        g:persistence ?persistence ; g:onset ?onset .
} ORDER BY DESC(?persistence)`,
  "Critical findings": `SELECT ?name ?snomed ?radlex WHERE {
  ?finding h:critical true ; rdfs:label ?name .
  OPTIONAL { ?finding h:snomed ?snomed }
  OPTIONAL { ?finding h:radlex ?radlex }
} ORDER BY ?name`,
  "Kinds of opacity": `SELECT ?kind (COUNT(?term) AS ?terms) WHERE {
  ?kind rdfs:subClassOf+ h:opacity ; skos:altLabel ?term .
} GROUP BY ?kind ORDER BY DESC(?terms)`,
};

const box = byId("query");
const querying = latest(byId("answer"), byId("query-error"));
const written = (value) => (typeof value === "number" && !Number.isInteger(value) ? value.toFixed(3) : String(value ?? ""));

function run() {
  querying(async (signal) => {
    fill(byId("answer"));
    fill(byId("query-status"));
    const rows = await ask("query", { sparql: box.value }, signal);
    const names = Object.keys(rows[0] ?? {});
    const cut = rows.length > MOST_SHOWN ? `, the first ${MOST_SHOWN} shown` : "";
    byId("query-status").textContent = `${count(rows.length)} ${rows.length === 1 ? "row" : "rows"}${cut}`;
    const numeric = names.filter((name) => typeof rows[0][name] === "number");
    fill(byId("answer"), table(names, rows.slice(0, MOST_SHOWN).map((row) => names.map((name) => written(row[name]))), numeric));
  });
}

fill(byId("examples"), Object.entries(EXAMPLES).map(([title, query]) => {
  const onclick = () => {
    box.value = query;
    run();
  };
  return el("button", { onclick }, title);
}));
[box.value] = Object.values(EXAMPLES);
byId("run").onclick = run;
box.onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run();
