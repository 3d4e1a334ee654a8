// The served models, and each version's report.

import { request } from "./api.js";
import {
  address, badge, bullets, card, choice, field, fixed, folded, h, link, note, percent, problem, table,
  tiles, words,
} from "./dom.js";

export function modelsPage({ models, unserved }) {
  return [
    unserved.map((model) => problem(`${model.name} is not served. ${model.problem}`)),
    models.length ? models.map(summary) : note("No model is being served. `titra train` makes one."),
  ];
}

export async function reportPage({ model, query }) {
  const reply = await request(["models", model.name, "report"], { version: query.version });
  const src = URL.createObjectURL(await reply.blob());
  addEventListener("hashchange", () => URL.revokeObjectURL(src), { once: true });
  const frame = h("iframe", { src, sandbox: "allow-same-origin", title: "Evidence report" });
  return [versionPicker("report", model, query), frame];
}

export function modelPicker(page, models, model) {
  const go = (name) => (location.hash = address(page, { model: name }));
  return field("Model", choice("model", models.map((one) => one.name), model.name, go));
}

export function versionPicker(page, model, query, ...before) {
  const go = (version) => (location.hash = address(page, { model: model.name, version }));
  const versions = choice("version", model.versions, query.version ?? model.version, go);
  return h("div.row", {}, before, field(`Version of ${model.name}`, versions));
}

function summary(model) {
  const { gain } = model, query = { model: model.name };
  const badges = [
    model.verdict, model.simulated && "simulated data", model.silent && "silent trial",
    model.shadow && `shadow ${model.shadow}`,
  ];
  const inputs = model.features.map((feature) => [
    feature.name, feature.unit ?? feature.categories.join(", "),
    feature.low == null ? "" : `${feature.low} to ${feature.high}`,
    feature.static ? "static" : (feature.hold ?? "until the next"),
  ]);
  return card(
    [`${model.name}, version ${model.version}`, badges.filter(Boolean).map(badge)],
    model.problem && problem(model.problem),
    note(model.description),
    h("p", {}, model.summary),
    model.verdict_reasons.length > 0 && bullets(model.verdict_reasons),
    tiles(
      [fixed(gain.estimate), `gain per 100 stays (${fixed(gain.low)} to ${fixed(gain.high)})`],
      [percent(model.alert_share), "of decisions have advice"],
      [model.step, `windows, up to ${model.horizon}`],
      [model.created.slice(0, 10), `trained, ${model.method}`],
    ),
    folded(`Reads ${inputs.length} features, and advises on ${model.treatments.map((t) => words(t.name)).join(" and ")}`,
      table(["Feature", "Unit", "Plausible", "Carried for"], inputs)),
    h("div.row", {}, model.has_report && link("Read the report", "report", query),
      link("Try a patient", "try", query), link("Monitoring", "monitoring", query)),
  );
}
