// A finding among its neighbours.

import { byId, fill, svg } from "../../dom.js";
import { capital, count } from "../../format.js";
import { MEASURES, strength } from "./measures.js";

const FEW = 5; // studies

export const KINDS = {
  "is-a": { title: "is a", most: 4 },
  "co-occurs": { title: "co-occurs", most: 13 },
  "has-kind": { title: "has kind", most: 8 },
  excludes: { title: "excludes", most: 6 },
};

/** A name in at most two lines of about equal length. */
function lines(name) {
  const gaps = [...name.matchAll(/ /g)].map((gap) => gap.index);
  const [middle] = gaps.toSorted((a, b) => Math.abs(a - name.length / 2) - Math.abs(b - name.length / 2));
  return name.length > 16 && middle ? [name.slice(0, middle), name.slice(middle + 1)] : [name];
}

export function drawNetwork({ finding, findings, corpus, relations, measure }, hiddenKinds) {
  const held = relations.filter(({ relation, count }) => relation in KINDS && !hiddenKinds.has(relation) && count !== 0);
  // The greatest lifts are those of one or two studies, so what counts is the least that a lift may well be.
  const rank = measure === "lift" ? "lift_low" : measure;
  const neighbours = Object.entries(KINDS).flatMap(([kind, { most }]) =>
    held.filter(({ relation }) => relation === kind).toSorted((a, b) => b[rank] - a[rank] || 0).slice(0, most));
  const left = held.length - neighbours.length;
  const counted = corpus.findings.includes(finding.id);
  byId("network-caption").textContent = [
    counted ? `${capital(measure)}: ${MEASURES[measure].meaning}.` : `${corpus.name} does not label this finding, so its pairs are unknown.`,
    counted && "Faint lines join neighbours that are at least twice as common together.",
    left > 0 && `${left} more are not drawn.`,
  ].filter(Boolean).join(" ");

  const stage = byId("network");
  const { width, height } = stage.getBoundingClientRect();
  stage.setAttribute("viewBox", `${-width / 2} ${-height / 2} ${width} ${height}`);
  const down = Math.max(60, Math.min(height / 2 - 62, width / 2));
  const across = Math.max(60, Math.min(width / 2 - 155, 1.4 * down));
  const greatest = Math.max(...neighbours.map((relation) => relation[measure] ?? 0));
  const nodes = neighbours.map((relation, n) => {
    const angle = (2 * Math.PI * n) / neighbours.length;
    return { ...relation, angle, x: across * Math.sin(angle), y: -down * Math.cos(angle), column: corpus.findings.indexOf(relation.finding) };
  });
  const radius = (id) => 5 + 22 * Math.sqrt((corpus.positives[corpus.findings.indexOf(id)] ?? 0) / corpus.studies);

  const chords = nodes.flatMap((a, n) => nodes.slice(n + 1)
    .filter((b) => corpus.lift[a.column]?.[b.column] >= 2 && corpus.count[a.column][b.column] >= FEW)
    .map((b) => svg("path", { class: "chord", d: `M${a.x} ${a.y}Q${(a.x + b.x) / 4} ${(a.y + b.y) / 4} ${b.x} ${b.y}` })));

  const drawn = nodes.map((node) => {
    const { x, y, angle, relation } = node;
    const [value, size] = [node[measure], radius(node.finding)];
    const words = lines(capital(findings.get(node.finding).name));
    const side = Math.abs(Math.sin(angle)) < 0.12 ? 0 : Math.sign(x);
    const [textX, textY] = [x + (size + 7) * Math.sin(angle), y - (size + 7 + 7 * words.length) * Math.cos(angle) ** 3];
    const told = value == null ? KINDS[relation].title : `${count(node.count)} of ${count(node.of)} studies`;
    return svg("a", { href: `#graph/${node.finding}`, class: `node ${relation}` },
      svg("title", {}, `${words.join(" ")}: ${told}`),
      svg("line", { x1: 0, y1: 0, x2: x, y2: y, "stroke-width": value == null ? 1.2 : 0.7 + 5 * Math.max(0, strength(measure, value, greatest)) ** 2 }),
      svg("circle", { cx: x, cy: y, r: size }),
      value != null && svg("text", { class: "value", x: 0.7 * x, y: 0.7 * y + 4 },
        MEASURES[measure].write(value), node.count < FEW && ` (n = ${node.count})`),
      svg("text", { "text-anchor": ["end", "middle", "start"][side + 1] },
        words.map((line, n) => svg("tspan", { x: textX, y: textY + 4 + 14 * (n - (words.length - 1) / 2) }, line))));
  });
  const name = lines(capital(finding.name));
  fill(stage, chords, drawn, svg("g", { class: "subject" },
    svg("circle", { r: Math.max(34, 12 + 3.8 * Math.max(...name.map((line) => line.length))) }),
    name.map((line, n) => svg("text", { y: 4 + 15 * (n - (name.length - 1) / 2) }, line))));
}
