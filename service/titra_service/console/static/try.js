// Asking a model about an example, a pasted request or a file.

import { decisionView } from "./advice.js";
import { call } from "./api.js";
import { choice, field, fill, form, h, note, problem } from "./dom.js";
import { modelPicker } from "./models.js";

const LARGEST_FILE = 8 * 2 ** 20;

export function tryPage({ models, model }) {
  const examples = new Map(model.examples.map((example) => [example.stay_id, example]));
  const text = h("textarea", { id: "request", rows: 5, spellcheck: "false", required: "" });
  const result = h("div", { id: "result", "aria-live": "polite" });
  const put = (content) => {
    text.value = content;
    fill(result);
  };
  const pick = (name) => put(JSON.stringify(examples.get(name)) ?? "");
  const upload = async ({ target: { files: [file] } }) => {
    if (file?.size > LARGEST_FILE) fill(result, problem("The limit for this file is 8 MiB."));
    else if (file) put(await file.text());
  };
  const ask = async () => {
    const sent = text.value;
    const view = await answer(model, sent).catch((error) => problem(error.message));
    if (text.value === sent) fill(result, view);
  };
  text.addEventListener("input", () => fill(result));
  pick([...examples.keys()][0]);
  const file = h("input", { id: "file", type: "file", accept: ".json,.csv", onchange: upload });
  return [
    h("section.card", {}, form(ask,
      h("div.row", {}, modelPicker("try", models, model),
        field("Synthetic example", choice("example", [...examples.keys()], null, pick)),
        field("Or a file", file)),
      field("A request as JSON, or one stay's windows as CSV", text),
      h("div.row", {}, h("button", {}, "Ask"), note("The answer is recorded, like any other.")))),
    result,
  ];
}

async function answer(model, body) {
  const path = ["models", model.name, "recommend"], query = { explain: true };
  const isJson = body.trimStart().startsWith("{");
  const decision = isJson
    ? await call(path, query, { method: "POST", body })
    : onlyStay(await call([...path, "batch"], query, { method: "POST", body, headers: { "Content-Type": "text/csv" } }));
  // Events and tables become windows in the service. Only a key with the audit scope can see those.
  const recorded = () => call(["decisions", decision.decision_id, "record"]).catch(() => ({}));
  const windows = (isJson && JSON.parse(body).windows) || (await recorded()).inputs?.windows;
  return decisionView(decision, windows, model);
}

function onlyStay({ results }) {
  if (results.length !== 1) throw new Error(`The table holds ${results.length} stays. Give one.`);
  if (results[0].error) throw new Error(results[0].error.detail);
  return results[0].decision;
}
