// Building elements. Strings only ever become text nodes, so no report or header can become markup.

export const byId = (id) => document.getElementById(id);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    // The Content-Security-Policy refuses a style attribute, but not its properties.
    else if (name === "style") for (const pair of Object.entries(value)) node.style.setProperty(...pair);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** Replaces a node's children. Lists are flattened, and what is false, empty or missing is left out. */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

export const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** The service's text, with what stands between backticks as code. */
export const prose = (text = "") => text.split("`").map((part, n) => (n % 2 ? el("code", {}, part) : part));

/** Columns that `numeric` names are set to the right. */
export function table(header, rows, numeric = []) {
  const line = (tag) => (cells) =>
    el("tr", {}, cells.map((cell, n) => el(tag, { class: numeric.includes(header[n]) && "number" }, cell)));
  return el("table", { class: "rows" }, el("thead", {}, line("th")(header)), el("tbody", {}, rows.map(line("td"))));
}

export const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
export const press = (button, pressed) => button.setAttribute("aria-pressed", String(pressed));

/** Marks one option of a listbox as chosen. */
export function choose(listbox, option) {
  for (const each of listbox.querySelectorAll("[role=option]")) {
    each.setAttribute("aria-selected", String(each === option));
  }
  listbox.setAttribute("aria-activedescendant", option?.id ?? "");
}

/** Clicks the option that is `by` places from the chosen one. */
export function stepThrough(listbox, by) {
  const options = [...listbox.querySelectorAll("[role=option]")];
  const next = options[options.findIndex((option) => option.getAttribute("aria-selected") === "true") + by];
  next?.click();
  next?.scrollIntoView({ block: "nearest" });
}

export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
