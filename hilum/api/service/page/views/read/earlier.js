// The patient's earlier reports, as pasted.

import { byId, el } from "../../dom.js";

const list = byId("earlier");

export const clear = () => list.replaceChildren();

export function add({ date = "", text = "" } = {}) {
  const field = el("textarea", { rows: 3, "aria-label": "An earlier report", spellcheck: "false", autocomplete: "off" }, text);
  const remove = () => {
    card.remove();
    list.dispatchEvent(new Event("input"));
  };
  const card = el("div", { class: "earlier" },
    field,
    el("input", { type: "date", value: date, max: "9999-12-31", "aria-label": "Its date, if known" }),
    el("button", { class: "quiet", onclick: remove }, "Remove"),
    el("small", { hidden: true }, "This is dated after the image, so it is not used."));
  list.append(card);
  return field;
}

/** Rows of a history table. Dates put them in order where all have one; otherwise their places do. */
export function rows(patient, studyDate) {
  const reports = [...list.children].flatMap((card) => {
    const [text, date] = [card.querySelector("textarea").value, card.querySelector("input").value || null];
    const later = Boolean(date && studyDate && date > studyDate);
    card.querySelector("small").hidden = !later;
    return text.trim() && !later ? [{ text, date }] : [];
  });
  if (reports.every(({ date }) => date)) reports.sort((a, b) => a.date.localeCompare(b.date));
  return reports.map((report, n) => ({ id: `earlier report ${n + 1}`, patient, order: n + 1, ...report }));
}
