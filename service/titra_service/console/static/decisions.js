// The audit trail.

import { decisionView } from "./advice.js";
import { call } from "./api.js";
import { address, badge, card, field, form, h, link, moment, table, words } from "./dom.js";

export async function decisionsPage({ query }) {
  const { stay_id = "", before } = query;
  const page = await call(["decisions"], { stay_id, before, limit: 50 });
  const stay = h("input", { id: "stay", type: "search", value: stay_id });
  const search = () => (location.hash = address("decisions", { stay_id: stay.value }));
  const rows = page.records.map(({ answer, ...record }) => [
    link(moment(record.time), "decision", { id: record.decision_id }),
    record.stay_id,
    `${record.model}@${answer.model.version}`,
    answer.action
      ? h("b", {}, answer.action.label)
      : h("span.soft", {}, `deferred: ${answer.defer_reasons.map(words).join(", ")}`),
    `${record.caller}, ${record.channel}`,
    record.feedback.slice(-1).map((given) => badge(given.outcome)),
  ]);
  return h("section.card", {},
    form(search, h("div.row", {}, field("Stay", stay), h("button", {}, "Find"))),
    table(["Time", "Stay", "Model", "Answer", "Caller", "Feedback"], rows),
    page.next && h("p", {}, link("Older", "decisions", { stay_id, before: page.next })));
}

export async function decisionPage({ query }) {
  const record = await call(["decisions", query.id, "record"]);
  const version = record.answer.model.version;
  const model = record.inputs && (await call(["models", record.model], { version }));
  const asked = [moment(record.time), record.caller, record.channel, record.clinician, record.request_id];
  const feedback = record.feedback.map((given) =>
    [moment(given.time), given.outcome, given.reason, given.comment]);
  return [
    decisionView(record.answer, record.inputs?.windows, model),
    card("Request", table(["Time", "Caller", "Channel", "Clinician", "Request id"], [asked])),
    card("Feedback", table(["Time", "Outcome", "Reason", "Comment"], feedback)),
  ];
}
