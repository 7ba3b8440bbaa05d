// What is shown in place of a report: while it loads, when it is empty, and when it fails.

import { filters, link, UNFILTERED } from "./address.js";
import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";

/** Sets `commands` between backticks as code. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const notice = (title, ...lines) =>
  h(
    ".notice",
    h("h2", title),
    lines.map((line) => line && h("p", typeof line === "string" ? prose(line) : line)),
  );

export const warning = (text) => h("p.warning", h("span", prose(text)));

export const unpriced = (models) =>
  models.length > 0 &&
  warning(`No price for ${models.join(", ")}: costs leave that out. Add it under \`[prices]\` in config.toml.`);

export const clearing = (view) =>
  Object.values(filters()).some(Boolean) && h("a.clearing", { href: link(view, UNFILTERED) }, "Clear the filters");

export const nothingSelected = (view, title = "No requests in this selection") => notice(title, clearing(view));

export function loading(text = "A first look reads every session. Later ones read only what is new.") {
  return h(".notice.loading", { role: "status" }, h(".spinner"), h("p", text));
}

export function failure(error, retry) {
  if (!(error instanceof Refusal || error.name === "AbortError")) console.error(error);
  const hint = error instanceof Refusal ? error.hint : "Reload the page. If this goes on, please report it.";
  const element = notice(error.message, hint, retry && h("button", { onclick: retry }, "Try again"));
  element.role = "alert";
  return element;
}

/** Fills `slot` once the work is done, so that the rest of the view need not wait. */
export function later(slot, work, draw, text) {
  const mine = (slot.latestWork = {});
  slot.ariaBusy = true;
  work()
    .then(draw)
    .catch((error) => failure(error, () => later(slot, work, draw, text)))
    .then((content) => {
      if (slot.latestWork === mine) fill(slot, content).ariaBusy = false;
    });
  return fill(slot, loading(text));
}
