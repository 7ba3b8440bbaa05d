// Tables. A column is `[heading, cell, classes]`: `right` for numbers, `wide` for what a phone can do without.

import { fill, h } from "./dom.js";
import { fixed } from "./format.js";

const PAGE_ROWS = 50;

export function table(columns, rows, { rowClass = () => null, sorted = () => null } = {}) {
  const line = (row) =>
    h(
      "tr",
      { class: rowClass(row) },
      columns.map(([, cell, classes]) => h("td", { class: classes }, cell(row))),
    );
  const head = ([heading, , classes], at) =>
    h("th", { scope: "col", class: classes, "aria-sort": sorted(at) }, heading);
  const [body, more] = [h("tbody"), h(".more")];
  const extend = () => {
    body.append(...rows.slice(body.rows.length, body.rows.length * 4 + PAGE_ROWS).map(line));
    const left = rows.length - body.rows.length;
    fill(more, left && h("button", { id: "more", onclick: extend }, `Show more (${fixed(left)} left)`));
  };
  extend();
  return h(".table", h("table", h("thead", h("tr", columns.map(head))), body), more);
}
