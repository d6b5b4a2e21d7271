// The report view: a pasted report, with its mentions coloured by assertion.

import { byId, debounced, el, fill, table } from "../dom.js";
import { capital, probability } from "../format.js";
import { ask, constant, findingsById, latest } from "../service.js";

const STATES = ["present", "probable", "possible", "absent"];
// Made up, and no patient's.
const SAMPLES = {
  Example: `INDICATION: Fever and cough. Evaluate for pneumonia.

FINDINGS: The heart is mildly enlarged. There is a moderate right pleural effusion with adjacent atelectasis. A patchy opacity in the left lower lobe likely represents pneumonia. Possible 8 mm nodule in the right upper lobe. No pneumothorax or pulmonary edema.

IMPRESSION: Right pleural effusion. Probable left lower lobe pneumonia.`,
  Ejemplo: `HALLAZGOS: Cardiomegalia. Derrame pleural izquierdo leve. Infiltrado en la base derecha, compatible con neumonía. No se descarta un nódulo en el lóbulo superior izquierdo. No se observa neumotórax.`,
};

const box = byId("report");
const labelling = latest(byId("annotation"), byId("label-error"));

/** The text, cut wherever a mention, a cue or an unread sentence begins or ends. */
function marked(text, { mentions, unread }, name) {
  const characters = [...text]; // the service counts code points, where a string counts UTF-16 units
  const layers = characters.map(() => ({ mentioned: [], cued: [] }));
  const over = (span) => (span ? layers.slice(span.start, span.end) : []);
  for (const span of unread) for (const layer of over(span)) layer.unread = true;
  mentions.forEach(({ span, cue }, n) => {
    for (const layer of over(span)) layer.mentioned.push(n);
    for (const layer of over(cue)) layer.cued.push(n);
  });
  const spans = [...unread, ...mentions.flatMap(({ span, cue }) => (cue ? [span, cue] : [span]))];
  const cuts = [...new Set([0, characters.length, ...spans.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  return cuts.slice(0, -1).map((start, n) => {
    const { mentioned, cued, unread: doubtful } = layers[start];
    const here = mentioned.map((at) => mentions[at]);
    const state = STATES.find((each) => here.some((mention) => mention.state === each));
    return el(state ? "mark" : "span", {
      class: [state, cued.length && "cue", doubtful && "unread"].filter(Boolean).join(" "),
      title: here.map((mention) => `${name(mention.finding)}: ${mention.state}`).join("\n") || null,
      "data-mentions": [...mentioned, ...cued].join(" ") || null,
    }, characters.slice(start, cuts[n + 1]).join(""));
  });
}

function label() {
  const [text, language] = [box.value, byId("language").value || null];
  labelling(async (signal) => {
    const clear = () => ["marked", "mentions", "labels", "prediction"].forEach((id) => fill(byId(id)));
    if (!text.trim()) return clear();
    const asked = [ask("label", { text, language }, signal), findingsById(), constant("health")];
    const [[report], findings, { classifier }] = await Promise.all(asked).catch((error) => {
      if (!signal.aborted) clear();
      throw error;
    });
    signal.throwIfAborted();
    const name = (id) => capital(findings.get(id)?.name ?? "other abnormality");
    const link = (id) => (findings.has(id) ? el("a", { href: `#graph/${id}` }, name(id)) : name(id));
    const state = (word) => el("mark", { class: word }, word);

    fill(byId("marked"), marked(text, report, name));
    const rows = report.mentions.map((mention) => [
      link(mention.finding), state(mention.state), mention.span.text, mention.cue?.text,
      [mention.severity, mention.size, mention.side, mention.location].filter(Boolean).join(", "),
    ]);
    fill(byId("mentions"), rows.length > 0 && table(["Finding", "Assertion", "Words", "Cue", "Details"], rows));
    byId("mentions").querySelectorAll("tbody tr").forEach((row, n) => (row.dataset.mentions = n));
    const labels = Object.entries(report.labels).toSorted((a, b) => STATES.indexOf(a[1]) - STATES.indexOf(b[1]));
    fill(byId("labels"), labels.map(([id, word]) => el("p", {}, link(id), state(word))));

    fill(byId("prediction"));
    if (!classifier) return;
    const [predicted] = await ask("classify", { text }, signal);
    fill(byId("prediction"), el("h3", {}, `Classifier: ${classifier}`),
      predicted.error ? el("p", {}, predicted.error) : [
        el("p", {}, "Prediction", el("b", {}, predicted.prediction)),
        el("p", {}, `Probability of ${predicted.probability_of}`, el("b", {}, probability(predicted.probability))),
      ]);
  });
}

// Pointing at a mention, its cue or its row lights up the others.
byId("annotation").onpointerover = ({ target }) => {
  const numbers = (node) => node?.dataset.mentions.split(" ") ?? [];
  const wanted = numbers(target.closest("[data-mentions]"));
  for (const node of byId("annotation").querySelectorAll("[data-mentions]")) {
    node.classList.toggle("lit", numbers(node).some((n) => wanted.includes(n)));
  }
};
fill(byId("samples"), Object.entries(SAMPLES).map(([title, text]) => {
  const onclick = () => {
    [box.value, byId("language").value] = [text, ""];
    label();
  };
  return el("button", { onclick }, title);
}));
box.oninput = debounced(label, 200);
byId("language").onchange = label;

export const keys = [[["/"], "Go to the report", () => box.select()]];
