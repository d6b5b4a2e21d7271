// The reading view. The service keeps nothing, so the page holds the scores and sends them back to reason again.

import { byId, choose, debounced, el, fill, press, prose, stepThrough } from "../../dom.js";
import { count } from "../../format.js";
import { call, constant, latest, notices } from "../../service.js";
import * as earlier from "./earlier.js";
import { findingRow, ranked } from "./findings.js";
import * as viewer from "./viewer.js";
import { waterfall } from "./waterfall.js";

const PATIENT = "this patient";
const reading = latest(byId("viewer"), byId("read-error"));
const reasoning = latest(byId("results"), byId("reason-error"));
const exporting = latest(byId("export"), byId("reason-error"));

// { file, facts, scores, heatmaps, whole, shown, asked, without, selected }: `whole` is the explanation with all
// evidence, `shown` the one without the keys in `without`, and `asked` the history and rule behind both.
let study = null;
let rank = "after";

function form(file, fields) {
  const data = new FormData();
  data.set("image", file);
  for (const [name, value] of Object.entries(fields)) {
    if (value != null) data.set(name, typeof value === "object" ? JSON.stringify(value) : value);
  }
  return data;
}

function close() {
  // One patient's reports must never count for the next. Those pasted before any image are for the one to come.
  if (study || byId("viewer").ariaBusy === "true") {
    earlier.clear();
    byId("rule").checked = false;
  }
  study = null;
  reasoning(() => {});
  viewer.showImage(null);
  for (const id of ["corner-study", "corner-about", "read-notices"]) fill(byId(id));
  render();
}

async function load(file, facts, signal) {
  const seen = await (await call("view", form(file, facts), signal)).json();
  signal.throwIfAborted();
  study = { file, facts, scores: seen.scores, heatmaps: seen.heatmaps, without: new Set() };
  const { id, view, sex, age, date } = seen.scores;
  const person = [view, sex, age != null && `${Math.floor(age)} y`, date?.slice(0, 10)].filter(Boolean).join(" · ");
  const size = `${count(seen.columns)} × ${count(seen.rows)}${seen.image.rows < seen.rows ? ", shown reduced" : ""}`;
  byId("corner-study").textContent = [id, seen.description, person, size].filter(Boolean).join("\n");
  viewer.showImage(seen.image);
  render();
}

function open(file) {
  close();
  location.hash = "read";
  reading((signal) => load(file, {}, signal).then(reason));
}

function openDemo() {
  close();
  reading(async (signal) => {
    const demo = await constant("demo");
    signal.throwIfAborted();
    await load(new File([viewer.bytes(demo.image)], "demo.png"), demo.study, signal);
    earlier.clear();
    demo.history.forEach(earlier.add);
    byId("rule").checked = true;
    byId("corner-about").textContent = demo.about;
    await reason();
  });
}

function reason() {
  const asking = study;
  if (!asking) return;
  return reasoning(async (signal) => {
    const history = earlier.rows(PATIENT, asking.scores.date);
    const rule = byId("rule").checked ? (await constant("demo")).rule : null;
    const place = { patient: PATIENT, order: history.length + 1 };
    const body = { scores: [{ ...asking.scores, ...place }], history, rule };
    const variants = asking.without.size ? [[], [...asking.without]] : [[]];
    try {
      const responses = await Promise.all(variants.map((without) => call("explain", { ...body, without }, signal)));
      const [whole, shown = whole] = await Promise.all(responses.map((response) => response.json()));
      signal.throwIfAborted();
      Object.assign(asking, { whole, shown, asked: { ...place, history, rule } });
      fill(byId("read-notices"), notices(responses[0]).map((text) => el("p", {}, prose(text))));
      render();
    } catch (error) {
      // No result may stay in view that the evidence on the page does not bear out.
      if (!signal.aborted) asking.shown = null;
      render();
      throw error;
    }
  });
}

function toggle(key) {
  if (!study.without.delete(key)) study.without.add(key);
  reason();
}

function restore() {
  study?.without.clear();
  reason();
}

function render() {
  const shown = study?.shown;
  const findings = ranked(shown?.findings ?? [], rank);
  const off = shown?.without ?? [];
  byId("invitation").hidden = Boolean(study);
  byId("ranking").hidden = byId("to-graph").hidden = !shown;
  // A report that left evidence out would not say so.
  byId("export").disabled = !shown || off.length > 0;
  const calls = findings.filter((found) => found.called).length;
  fill(byId("triage"), shown && `${calls} called of ${findings.length} · ${shown.triage}`);
  fill(byId("without"), off.length > 0 && [
    "Without",
    off.map((key) =>
      el("button", { onclick: () => toggle(key), title: "Switch it back on" }, `${key.replace("finding:", "").replaceAll("_", " ")} ×`)),
  ]);
  fill(byId("findings"), findings.map((found) => findingRow(found, () => select(found.finding))));
  if (findings.length) return select(study.selected ?? findings[0].finding);
  fill(byId("waterfall"));
  viewer.showHeat(null);
}

function select(id) {
  const [found, whole] = [study.shown, study.whole].map(({ findings }) => findings.find((each) => each.finding === id));
  const focused = document.activeElement?.dataset.key;
  study.selected = id;
  choose(byId("findings"), byId(`finding-${id}`));
  fill(byId("waterfall"), waterfall(found, whole, new Set(study.shown.without), toggle));
  if (focused) byId("waterfall").querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
  byId("to-graph").href = `#graph/${id}`;
  viewer.showHeat(study.heatmaps[id], found);
}

function exportReport() {
  const { file, facts, asked } = study;
  exporting(async (signal) => {
    const content = await (await call("sr", form(file, { ...facts, ...asked }), signal)).blob();
    const address = URL.createObjectURL(content);
    el("a", { href: address, download: `${file.name}.sr.${content.type === "application/zip" ? "zip" : "dcm"}` }).click();
    setTimeout(() => URL.revokeObjectURL(address), 10_000);
  });
}

byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) open(target.files[0]);
  target.value = "";
};
byId("demo").onclick = openDemo;
byId("export").onclick = exportReport;
byId("add-earlier").onclick = () => earlier.add().focus();
byId("rule").onchange = reason;
const reasonSoon = debounced(reason, 300);
byId("earlier").oninput = () => {
  byId("export").disabled = true;
  reasonSoon();
};
for (const button of byId("ranking").querySelectorAll("button")) {
  button.onclick = () => {
    rank = button.dataset.rank;
    for (const each of byId("ranking").querySelectorAll("button")) press(each, each === button);
    render();
  };
}
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length === 1) return open(files[0]);
  close();
  location.hash = "read";
  reading(() => Promise.reject(new Error("Drop one image at a time. `hilum read` takes whole folders.")));
});

const click = (id) => () => byId(id).click();
export const keys = [
  [["o"], "Open an image", click("open")],
  [["d"], "Open the demo", openDemo],
  [["ArrowDown", "j"], "Next finding", () => stepThrough(byId("findings"), 1)],
  [["ArrowUp", "k"], "Previous finding", () => stepThrough(byId("findings"), -1)],
  [["h"], "Heat map", click("heat")],
  [["+", "="], "Zoom in; or the wheel, or a pinch", () => viewer.zoom(1.25)],
  [["-"], "Zoom out", () => viewer.zoom(0.8)],
  [[",", "."], "Darker, brighter; or drag with the right button", (key) => viewer.adjustWindow(key === "." ? 3 : -3, 0)],
  [["[", "]"], "Narrower, wider window", (key) => viewer.adjustWindow(0, key === "]" ? 5 : -5)],
  [["i"], "Invert", click("invert")],
  [["0"], "Fit, and reset the window", viewer.reset],
  [["e"], "Add an earlier report", click("add-earlier")],
  [["r"], "Switch all evidence back on", restore],
  [["s"], "Save a DICOM Structured Report", click("export")],
];
