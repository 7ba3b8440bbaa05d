// The pieces that views are made of.

import { fill, h } from "./dom.js";

export const heading = (title, detail, ...controls) =>
  h(".heading", h(".title", h("h1", title), detail && h("p.muted", detail)), h(".controls", controls));

/** `head` is a title, or a title, a few words beside it, and controls. */
export function card(head, ...content) {
  const [title, detail, ...controls] = [head].flat();
  const top = title && h(".card-head", h("h2", title), h("span.muted", detail), h(".controls", controls));
  return h("section.card", top, content);
}

export const stat = (name, figure, detail, ...more) =>
  h(".stat", h(".name", name), h(".figure", figure), h(".muted", detail), more);

export const stats = (...all) => h(".stats", all);
export const columns = (...cards) => h(".columns", cards);
export const swatch = (colour) =>
  h(colour === "hatched" ? "span.swatch.hatched" : "span.swatch", { "--colour": colour });
export const footnote = (...text) => h("p.footnote", text);

/** A figure with a bar beside it, for a table. */
export const gauged = (figure, share, colour = colourOf(0)) =>
  h("span.gauged", figure, h("i", { "--share": Math.max(share, 0), "--colour": colour }));

/** The nth colour of the palette. Past its end, grey. */
export const colourOf = (position) => `var(--series-${position}, var(--rest))`;

/** Each of `marks` is a share at which the track gets a tick. */
export function meter(name, share, level = "calm", marks = []) {
  const bounded = Math.min(Math.max(share, 0), 1);
  return h(
    `.meter.${level}`,
    { role: "meter", "aria-label": name, "aria-valuenow": Math.round(bounded * 100), "--share": bounded },
    marks.map((at) => h("i", { "--at": Math.min(at, 1) })),
  );
}

/** A row has a `name`, a `weight` for its bar and `figures`. It may have a `colour`, and an `href` or `onclick`. */
export function barList(rows) {
  const heaviest = Math.max(...rows.map((row) => row.weight ?? 0), Number.MIN_VALUE);
  const line = ({ name, detail, weight, figures, colour, ...attributes }) =>
    h(
      `${attributes.href ? "a" : attributes.onclick ? "button" : "div"}.bar`,
      {
        "--share": Math.max(weight ?? 0, 0) / heaviest,
        "--colour": colour === "hatched" ? "var(--rest)" : colour,
        ...attributes,
      },
      h(
        "span.label",
        colour && swatch(colour),
        h("span.clip", { title: attributes.title ?? name }, name),
        detail && h("span.muted", detail),
      ),
      figures.map((figure, at) => h(at ? "span.amount.muted" : "span.amount", figure)),
    );
  return h(
    "ul.bars",
    rows.map((row) => h("li", line(row))),
  );
}

/** One of several: `options` maps each value to its name. */
export function segments(name, options, chosen, choose) {
  const group = h(".segments", { role: "group", "aria-label": name });
  const show = (current) => {
    const pick = (value) => () => {
      show(value);
      choose(value);
    };
    const button = ([value, text]) =>
      h(
        "button",
        { id: `${name}-${value}`.replaceAll(" ", "-"), "aria-pressed": value === current, onclick: pick(value) },
        text,
      );
    return fill(group, Object.entries(options).map(button));
  };
  return show(chosen);
}

export function choice(id, name, options, chosen, choose) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", { id, "aria-label": name, onchange: (event) => choose(event.target.value) }, options.map(option));
}

export function command(text) {
  const code = h("code", text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    target.textContent = await navigator.clipboard.writeText(text).then(
      () => "Copied",
      () => "Press Ctrl-C",
    );
  };
  return h(".command", code, h("button.quiet", { onclick: copy, "aria-live": "polite" }, "Copy"));
}

/** Its content is made when it is first opened. */
export function disclosure(summary, make) {
  const body = h("div");
  return h("details", { ontoggle: () => body.hasChildNodes() || fill(body, make()) }, h("summary", summary), body);
}
