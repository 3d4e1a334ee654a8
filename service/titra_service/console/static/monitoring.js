// A version's alerts, overrides and drift.

import { call } from "./api.js";
import { chart, meter } from "./charts.js";
import { badge, card, count, fixed, h, note, percent, table, tiles, words } from "./dom.js";
import { modelPicker, versionPicker } from "./models.js";

const DAYS = 30, DAY = 864e5, WIDEST_SHIFT = 2;

export async function monitoringPage({ models, model, query }) {
  const seen = await call(["models", model.name, "monitoring"], { version: query.version });
  const byDay = new Map(seen.days.map((day) => [day.day, day]));
  const days = Array.from({ length: DAYS + 1 }, (_, n) =>
    new Date(Date.now() - (DAYS - n) * DAY).toISOString().slice(0, 10));
  const daily = (title, ...series) => chart(title, days.map((day) => day.slice(5)),
    series.map(([name, colour, read]) =>
      ({ name, colour, bars: true, values: days.map((day) => (byDay.has(day) ? read(byDay.get(day)) : 0)) })),
    520, 160);
  return [
    versionPicker("monitoring", model, query, modelPicker("monitoring", models, model)),
    card(`The last ${DAYS} days`, tiles(
      [count(seen.decisions), "decisions"],
      [percent(seen.alert_share), `alerted, against ${percent(seen.training_alert_share)} in training`],
      [percent(seen.override_rate), `overridden, of ${count(seen.followed + seen.overridden)} with feedback`],
      [fixed(seen.drift?.state_psi, 2), ["drift of the states (PSI)", seen.drift?.states_drifted && badge("drifted")]],
    )),
    h("div.columns", {},
      card("Alerts", daily("Decisions by day (UTC)",
        ["deferred", "grey", (day) => day.decisions], ["alerted", "blue", (day) => day.alerts]),
      shares("Reason to defer", seen.defer_reasons)),
      card("Overrides", daily("Feedback by day (UTC)",
        ["followed", "green", (day) => day.followed + day.overridden], ["overridden", "orange", (day) => day.overridden]),
      shares("Reason to override", seen.override_reasons))),
    seen.drift && drift(seen.drift),
    seen.shadows.length > 0 && shadows(seen.shadows),
  ];
}

function shares(title, rows) {
  const cells = rows.map((row) => [words(row.name), count(row.count), percent(row.share), meter(0, row.share)]);
  return table([title, "Count", "Share", ""], cells);
}

function drift({ features, decisions, stays }) {
  const size = (feature) => 1e3 * feature.drifted + Math.abs(feature.shift);
  const rows = features.sort((a, b) => size(b) - size(a)).map((feature) => [
    [words(feature.name), feature.drifted && badge("drifted")],
    fixed(feature.shift, 2),
    meter(0.5, 0.5 + feature.shift / WIDEST_SHIFT / 2, feature.drifted ? "orange" : "blue"),
    percent(feature.missing), percent(feature.training_missing),
  ]);
  return card("Drift from the training data",
    note(`From the newest ${count(decisions)} decisions, in ${count(stays)} stays. Under 100 stays, nothing is flagged.`),
    table(["Feature", "Shift, in SDs", "Lower · higher", "Missing", "In training"], rows));
}

function shadows(comparisons) {
  const rows = comparisons.map((one) =>
    [one.version, count(one.decisions), ...[one.agreement, one.shadow_alert_share, one.live_alert_share].map(percent)]);
  return card("Shadow versions", table(["Version", "Decisions", "Agrees", "Its alerts", "Live alerts"], rows));
}
