// The API's documentation, made from its OpenAPI description, with a way to try each call.

import { byId, el, fill, prose, table } from "../dom.js";
import { constant, latest, send } from "../service.js";

const MOST_SHOWN = 20_000;
let spec;

const resolved = (schema) => (schema?.$ref ? spec.components.schemas[schema.$ref.split("/").at(-1)] : schema);

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.anyOf) return schema.anyOf.map(typeOf).filter((name) => name !== "null").join(" or ");
  if (schema.enum) return schema.enum.join(", ");
  return schema.items ? `list of ${typeOf(schema.items)}` : schema.format === "binary" ? "file" : (schema.type ?? "any");
}

function fields({ properties = {}, required = [] }) {
  const rows = Object.entries(properties).map(([name, schema]) => [
    [el("code", {}, name), required.includes(name) && el("small", {}, " required")], typeOf(schema), prose(schema.description),
  ]);
  return rows.length > 0 && table(["Field", "Type", "Meaning"], rows);
}

/** Inputs for one call, and what it answers. */
function trial(path, method, parameters, [type, content] = []) {
  const schema = resolved(content?.schema);
  const posted = type === "application/x-www-form-urlencoded";
  const named = posted ? Object.entries(schema.properties) : parameters.map(({ name, schema }) => [name, schema]);
  const inputs = named.map(([name, { examples }]) =>
    el("input", { name, "aria-label": name, placeholder: name, value: examples?.[0], spellcheck: "false" }));
  const file = type === "multipart/form-data" && el("input", { type: "file", "aria-label": "image" });
  const example = type === "application/json" && JSON.stringify(schema.examples[0], null, 1);
  const body = example &&
    el("textarea", { rows: example.split("\n").length, "aria-label": "Request body", spellcheck: "false" }, example);
  const [output, alert] = [el("pre"), el("p", { class: "error", role: "alert" })];
  const trying = latest(output, alert);
  const onclick = () => trying(async (signal) => {
    const query = new URLSearchParams(inputs.filter(({ value }) => value).map(({ name, value }) => [name, value]));
    const form = new FormData();
    if (file?.files?.length) form.set("image", file.files[0]);
    const response = method === "get"
      ? await send(`.${path}?${query}`, null, { signal })
      : await send(`.${path}`, file ? form : posted ? query : body.value, { signal, type: body ? type : undefined });
    const answered = response.headers.get("Content-Type");
    const text = answered.includes("json") ? JSON.stringify(await response.json(), null, 1)
      : answered.startsWith("text/") ? await response.text() : `${(await response.blob()).size} bytes of ${answered}`;
    output.textContent = `${response.status}\n${text.slice(0, MOST_SHOWN)}${text.length > MOST_SHOWN ? "\n…" : ""}`;
  });
  return el("div", { class: "trial" }, inputs, file, body, el("button", { class: "primary", onclick }, "Try it"), alert, output);
}

function operation(path, method, { summary, description, parameters = [], requestBody, responses }) {
  const [body] = Object.entries(requestBody?.content ?? {});
  const answers = Object.entries(responses).map(([status, { description, content = {} }]) =>
    [status, Object.entries(content).map(([type, { schema }]) => (type === "application/json" && schema ? typeOf(schema) : type)).join(", "), description]);
  return el("details", {},
    el("summary", {}, el("span", { class: "tag" }, method.toUpperCase()), el("code", {}, path), summary),
    el("p", {}, prose(description)),
    fields({
      properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
      required: parameters.filter(({ required }) => required).map(({ name }) => name),
    }),
    body && fields(resolved(body[1].schema)),
    table(["Status", "Body", "Meaning"], answers),
    trial(path, method, parameters, body));
}

export async function show() {
  if (spec) return;
  spec = await constant("openapi.json");
  fill(byId("api"), el("article", {},
    el("h4", {}, `${spec.info.title} ${spec.info.version}`),
    el("p", {}, prose(spec.info.description), " ", el("a", { href: "openapi.json" }, "openapi.json")),
    el("h3", {}, "Calls"),
    Object.entries(spec.paths).map(([path, methods]) => Object.entries(methods).map((entry) => operation(path, ...entry))),
    el("h3", {}, "Types"),
    Object.entries(spec.components.schemas).map(([name, schema]) =>
      el("details", {}, el("summary", {}, el("code", {}, name)), el("p", {}, prose(schema.description)), fields(schema)))));
}

export const keys = [];
