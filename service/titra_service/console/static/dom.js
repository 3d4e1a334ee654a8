// The parts of a page. Strings only ever become text nodes, so no input can become markup.

const SVG = new Set(["svg", "line", "polyline", "circle", "rect", "text", "title"]);

export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes);
  for (const [attribute, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(attribute.slice(2), value);
    else if (value !== false) node.setAttribute(attribute, value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const card = (title, ...children) => h("section.card", {}, h("h2", {}, title), children);
export const badge = (text) => h(`span.badge.${text.split(" ")[0]}`, {}, text);
const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
export const note = (text) => h("p.soft", {}, withCode(text));
export const problem = (text) => h("p.problem", { role: "alert" }, text);
export const field = (label, control) => h("label", {}, label, control);
export const bullets = (points) => h("ul", {}, points.map((point) => h("li", {}, withCode(point))));
export const folded = (summary, ...children) => h("details", {}, h("summary", {}, summary), children);
export const address = (page, query) => `#${page}?${new URLSearchParams(query)}`;
export const link = (text, page, query) => h("a", { href: address(page, query) }, text);

export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { onsubmit }, children);
}

export function choice(id, options, chosen, onchange) {
  const items = options.map((text) => h("option", { value: text, selected: text === chosen }, text));
  return h("select", { id, onchange: (event) => onchange(event.target.value) }, items);
}

export function tiles(...pairs) {
  const tile = ([figure, meaning]) => h("div", {}, h("b", {}, figure), h("small", {}, meaning));
  return h("div.tiles", {}, pairs.map(tile));
}

export function table(header, rows) {
  if (!rows.length) return note("None.");
  const head = h("thead", {}, h("tr", {}, header.map((text) => h("th", { scope: "col" }, text))));
  const body = rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell))));
  return h("div.scroll", {}, h("table", {}, head, h("tbody", {}, body)));
}

export const words = (name) => name.replaceAll("_", " ");
export const amount = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
export const count = (value) => value.toLocaleString("en");
export const fixed = (value, digits = 1) => (value == null ? "–" : value.toFixed(digits));
export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const moment = (time) => new Date(time).toLocaleString("sv");
