// Sessions: every session in the selection, to search and sort.

import { filters, link, remember } from "../address.js";
import { fill, h } from "../dom.js";
import { exportButton, filterControls } from "../filters.js";
import { cost, count, fixed, folderName, tokens } from "../format.js";
import { card, gauged, heading } from "../parts.js";
import { shrinkButtons } from "../shrink.js";
import { nothingSelected, notice, unpriced } from "../states.js";
import { table } from "../table.js";

const TEXT_FIELDS = ["name", "project"];

export default async function sessions({ setup, state, ask }) {
  const report = await ask("sessions", filters());
  const detail = `${count(report.rows.length, "session")}, ${cost(report.totals)}. Subagents count towards their session.`;
  const top = heading("Sessions", detail, filterControls(setup), exportButton("sessions.csv"));
  if (!report.rows.length) return [top, nothingSelected("sessions")];

  const dearest = report.rows[0].cost_usd || 1;
  const fields = {
    name: [
      "Session",
      (row) => h("a.clip", { href: link("sessions", { id: row.key }), title: row.name }, row.name),
      "grow",
    ],
    project: ["Project", (row) => h("span.clip.muted", { title: row.project }, folderName(row.project)), "wide narrow"],
    last_activity: ["Last", (row) => h("span.muted", row.last_activity.slice(0, 16).replace("T", " ")), "wide"],
    requests: ["Requests", (row) => fixed(row.requests), "right wide"],
    cache_read_tokens: ["Cache reads", (row) => tokens(row.cache_read_tokens), "right wide"],
    cost_usd: ["Cost", (row) => gauged(cost(row), row.cost_usd / dearest), "right gauge"],
  };
  const shown = {
    search: state.search ?? "",
    sort: Object.hasOwn(fields, state.sort) ? state.sort : "cost_usd",
    order: state.order,
  };
  const list = h("div");

  function show(changes) {
    if (changes) remember(Object.assign(shown, changes));
    const { search, sort, order } = shown;
    const words = search.toLowerCase().split(/\s+/);
    const rows = report.rows.filter((row) =>
      words.every((word) => `${row.name} ${row.project} ${row.key}`.toLowerCase().includes(word)),
    );
    const valueOf = (row) => (sort === "project" ? folderName(row.project) : (row[sort] ?? -1));
    const compare = (one, other) => (typeof one === "string" ? one.localeCompare(other) : one - other);
    rows.sort((one, other) => compare(valueOf(one), valueOf(other)) * (order === "asc" ? 1 : -1));
    const sortable = ([field, [name, ...rest]]) => {
      const ascends = field === sort ? order !== "asc" : TEXT_FIELDS.includes(field);
      return [
        h("button", { id: `sort-${field}`, onclick: () => show({ sort: field, order: ascends ? "asc" : null }) }, name),
        ...rest,
      ];
    };
    const actions = [
      "Shrink",
      (row) => h(".controls", shrinkButtons(row.key, row.name, ".small.quiet")),
      "wide shrink",
    ];
    const sorted = (at) => (Object.keys(fields)[at] === sort ? (order === "asc" ? "ascending" : "descending") : null);
    const none = notice("No session matches", "Search for a part of a name, a project or an id.");
    return fill(list, rows.length ? table([...Object.entries(fields).map(sortable), actions], rows, { sorted }) : none);
  }

  const oninput = ({ target }) => show({ search: target.value });
  const search = h("input.search", {
    id: "search",
    type: "search",
    value: shown.search,
    "aria-label": "Search",
    placeholder: "Search names, projects and ids",
    oninput,
  });
  return [top, unpriced(report.unpriced_models), card(null, search, show())];
}
