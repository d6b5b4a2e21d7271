// Switches between the views, and hands keys to the one that is shown.
// A view has `keys`, as [keys, meaning, action], and may have `show(argument)`.

import { byId, el, fill } from "./dom.js";
import * as api from "./views/docs.js";
import * as graph from "./views/graph/graph.js";
import * as read from "./views/read/read.js";
import * as reports from "./views/reports.js";

const views = new Map(Object.entries({ read, graph, reports, api }));
const everywhere = [
  [["1", "2", "3", "4"], "Read, Graph, Reports, API", (key) => (location.hash = [...views.keys()][key - 1])],
  [["?"], "This list", showKeys],
];
const SYMBOLS = { ArrowUp: "↑", ArrowDown: "↓" };
let shown;

function route() {
  const [name, argument] = location.hash.slice(1).split("/");
  shown = views.has(name) ? name : location.pathname.endsWith("/docs") ? "api" : "read";
  for (const each of views.keys()) byId(each).hidden = each !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown}` ? "page" : null;
  views.get(shown).show?.(argument);
}

function showKeys() {
  const lines = [...views.get(shown).keys, ...everywhere, [["Esc"], "Leave a text box"]].map(([keys, meaning]) => [
    el("dt", {}, keys.map((key) => el("kbd", {}, SYMBOLS[key] ?? (key.length > 1 ? key : key.toUpperCase())))),
    el("dd", {}, meaning),
  ]);
  const dialog = byId("keys");
  fill(dialog, el("h2", {}, "Keys"), el("dl", {}, lines), el("button", { onclick: () => dialog.close() }, "Close"));
  dialog.showModal();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=range])");
  if (typing && event.key === "Escape") event.target.blur();
  if (typing || (event.target.matches("[type=range]") && event.key.startsWith("Arrow"))) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const binding = [...views.get(shown).keys, ...everywhere].find(([keys]) => keys.includes(key));
  if (!binding) return;
  event.preventDefault();
  binding[2](key);
});
addEventListener("hashchange", route);
byId("show-keys").onclick = showKeys;
route();
