// Signing in, and showing the page that the address names.

import { call, key } from "./api.js";
import { decisionPage, decisionsPage } from "./decisions.js";
import { field, fill, form, h, note, problem } from "./dom.js";
import { modelsPage, reportPage } from "./models.js";
import { monitoringPage } from "./monitoring.js";
import { tryPage } from "./try.js";

// Each page's title, the tab that it belongs to, and what makes its content.
const PAGES = new Map([
  ["models", ["Models", "models", modelsPage]],
  ["report", ["Evidence report", "models", reportPage]],
  ["try", ["Try a patient", "try", tryPage]],
  ["decisions", ["Recent decisions", "decisions", decisionsPage]],
  ["decision", ["Decision", "decisions", decisionPage]],
  ["monitoring", ["Monitoring", "monitoring", monitoringPage]],
]);
const main = document.querySelector("main"), leave = document.querySelector("#leave");
let turn = 0;

async function show() {
  if (location.hash.startsWith("#key=")) {
    key.set(location.hash.slice(5));
    history.replaceState(null, "", "#models");
  }
  const [name, search] = location.hash.slice(1).split("?");
  const [title, tab, page] = PAGES.get(name) ?? PAGES.get("models");
  const mine = ++turn, focused = document.activeElement.id;
  const content = await contentOf(title, page, Object.fromEntries(new URLSearchParams(search)));
  if (mine !== turn) return;
  for (const item of document.querySelectorAll("nav a")) {
    item.ariaCurrent = key.get() && item.hash === `#${tab}` ? "page" : null;
  }
  document.title = `${title} · Titra`;
  leave.hidden = !key.get();
  fill(main, content);
  const again = focused && main.querySelector(`#${focused}`);
  (main.querySelector("#key") || again || main).focus({ preventScroll: true });
}

async function contentOf(title, page, query) {
  if (!key.get()) return signIn();
  try {
    const { models, unserved } = await call(["models"]);
    const model = models.find((one) => one.name === query.model) ?? models[0];
    const none = note("No model is being served. `titra train` makes one.");
    const needsNone = page === modelsPage || page === decisionsPage || page === decisionPage;
    return [h("h1", {}, title), model || needsNone ? await page({ models, unserved, model, query }) : none];
  } catch (error) {
    if (error.status !== 401) return [h("h1", {}, title), problem(error.message)];
    key.forget();
    return signIn("That key is not accepted.");
  }
}

function signIn(refusal) {
  const input = h("input", { id: "key", type: "password", required: "", pattern: "[ -~]+" });
  const enter = () => {
    key.set(input.value.trim());
    show();
  };
  return h("section.card.narrow", {}, h("h1", {}, "Sign in"), refusal && problem(refusal),
    form(enter, field("API key", input), h("div.row", {}, h("button", {}, "Sign in"))),
    note("`titra serve` prints a key if none is set, and `titra keys create` makes one."));
}

leave.addEventListener("click", () => {
  key.forget();
  show();
});
addEventListener("hashchange", show);
show();
