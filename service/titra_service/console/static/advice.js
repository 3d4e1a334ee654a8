// One decision: the advice, the stay's trajectory, and the reasons.

import { chart, meter } from "./charts.js";
import {
  amount, badge, bullets, card, fixed, folded, h, note, percent, table, tiles, words,
} from "./dom.js";

const REASONS = {
  unimportant_state: "For patients like this, the choice makes too little difference to raise.",
  unsupported_state: "Too few similar patients were seen to compare the actions.",
  out_of_distribution: "This patient is unlike those that the model learned from.",
  insufficient_data: "Too much is missing or stale, or the newest dose is unknown.",
  beyond_horizon: "The stay has passed the last window that the model covers.",
  not_eligible: "The patient does not yet meet the cohort's criteria.",
  safety_rule: "A safety rule forbids the advice.",
  insufficient_evidence: "The evidence does not show that this model's advice helps.",
  silent_trial: "The model is in a silent trial: its advice is recorded and not given.",
};
const FIRST_CHARTS = 6;

export function decisionView(decision, windows, model) {
  return [
    verdict(decision),
    windows && trajectory(windows, model),
    decision.explanation && h("div.columns", {}, options(decision), inputs(decision.explanation)),
  ];
}

function verdict({ action, candidate, value, model, explanation, ...decision }) {
  const notes = [
    ...decision.defer_reasons.map((reason) => REASONS[reason] ?? words(reason)),
    ...(candidate ? [`It would have advised: ${candidate.label}.`] : []),
    ...decision.warnings,
  ];
  const likeness = explanation?.state_description;
  return h(`section.card.${action ? "advice" : "deferral"}`, {},
    h("h2", {}, `Stay ${decision.stay_id}, after window ${decision.window}`,
      badge(action ? "advice" : "deferral"), decision.simulated && badge("simulated data")),
    h("p.headline", {}, action ? action.label : "Left to the clinician"),
    likeness && h("p", {}, `Similar patients (state ${decision.state}): ${likeness}.`),
    notes.length > 0 && bullets(notes),
    value && tiles(
      [fixed(value.estimate), `expected final reward (${fixed(value.low)} to ${fixed(value.high)})`],
      [fixed(value.clinicians), "under the clinicians alone"],
    ),
    note(`${model.name}, version ${model.version} · recorded as ${decision.decision_id}`));
}

function trajectory(windows, model) {
  const labels = windows.map((_, place) => place);
  const charts = (part, sources, style) => sources.flatMap(({ name, unit }) => {
    const values = windows.map((w) => (typeof w[part]?.[name] === "number" ? w[part][name] : null));
    const title = words(name) + (unit ? `, ${unit}` : "");
    return values.some((value) => value != null) ? [chart(title, labels, [{ values, ...style }])] : [];
  });
  const doses = charts("treatments", model.treatments, { colour: "orange", bars: true });
  const features = charts("features", model.features, { colour: "blue" });
  const rest = features.splice(FIRST_CHARTS);
  return card(`Trajectory, in windows of ${model.step}`, h("div.charts", {}, doses, features),
    rest.length > 0 && folded(`${rest.length} more features`, h("div.charts", {}, rest)));
}

function options({ explanation }) {
  const supported = explanation.actions.filter((action) => action.q_value != null);
  const rows = supported.sort((a, b) => b.q_value - a.q_value).map((action) => [
    action.label, fixed(action.q_value), action.support,
    [percent(action.clinicians_probability), meter(0, action.clinicians_probability)],
  ]);
  return card("Actions that the data supports",
    table(["Action", "Q-value", "Patients", "Clinicians choose it"], rows));
}

function inputs(explanation) {
  const rows = explanation.inputs.map((input) => [
    words(input.name),
    input.value == null ? input.category : `${amount(input.value)} ${input.unit ?? ""}`,
    [input.age_hours ? `${input.age_hours} h old` : input.status, input.stale && badge("stale")],
  ]);
  return card("Inputs", table(["Feature", "Value", "Status"], rows));
}
