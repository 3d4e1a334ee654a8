// Small SVG charts.

import { amount, h } from "./dom.js";

const LEFT = 40, TOP = 8, BOTTOM = 20;

// Each series is { name, colour, values, bars }, with a value or null for each label.
export function chart(title, labels, series, width = 260, height = 105) {
  const known = series.flatMap((one) => one.values).filter((value) => value != null);
  const floor = series.some((one) => one.bars) ? [0] : [];
  let low = Math.min(...known, ...floor), high = Math.max(...known, ...floor);
  if (!(high > low)) [low, high] = known.length ? [low, low + 1] : [0, 1];
  const slot = (width - LEFT) / labels.length;
  const x = (place) => LEFT + slot * (place + 0.5);
  const y = (value) => TOP + ((height - TOP - BOTTOM) * (high - value)) / (high - low);
  const levels = [low, high].map((value) => [
    h("line.grid", { x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
    h("text", { x: LEFT - 5, y: y(value) + 4, "text-anchor": "end" }, amount(value)),
  ]);
  const every = Math.ceil((labels.length * (String(labels.at(-1)).length * 7 + 16)) / width);
  const ticks = labels.map((label, place) =>
    place % every ? null : h("text", { x: x(place), y: height - 4, "text-anchor": "middle" }, label));
  const marks = series.map(({ name, colour, values, bars }) => {
    const points = values.map((value, place) => [place, value]).filter(([, value]) => value != null);
    const tip = (place, value) => h("title", {}, `${labels[place]}: ${amount(value)} ${name ?? ""}`);
    const wide = Math.min(0.7 * slot, 40);
    const bar = ([place, value]) => h(`rect.${colour}`,
      { x: x(place) - wide / 2, width: wide, y: y(value), height: y(0) - y(value) }, tip(place, value));
    const dot = ([place, value]) =>
      h(`circle.${colour}`, { cx: x(place), cy: y(value), r: 2.8 }, tip(place, value));
    const line = points.map(([place, value]) => `${x(place)},${y(value)}`).join(" ");
    return bars ? points.map(bar) : [h(`polyline.${colour}`, { points: line }), points.map(dot)];
  });
  const keys = series.map(({ name, colour }) => name && h("span.key", {}, h(`i.${colour}`), name));
  const view = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title };
  return h("figure", {}, h("figcaption", {}, title), h("svg", view, levels, ticks, marks), keys);
}

// A bar between two shares of a table cell's width.
export function meter(from, to, colour = "blue") {
  const [left, right] = [from, to].map((end) => 100 * Math.min(1, Math.max(0, end))).sort((a, b) => a - b);
  return h(`div.meter.${colour}`, {}, h("i", { style: `left:${left}%;width:${right - left}%` }));
}
