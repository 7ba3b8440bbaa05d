// The controls for the days and the project, and the export of what they select.

import { filters, go } from "./address.js";
import { download } from "./api.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { choice } from "./parts.js";

const RANGES = { "": "All days", today: "Today", "7d": "Last 7 days", "30d": "Last 30 days", "90d": "Last 90 days" };
const CHOSEN = "chosen";

export function filterControls(setup) {
  const { since, until, project } = filters();
  const range = !until && Object.hasOwn(RANGES, since ?? "") ? (since ?? "") : CHOSEN;
  const setRange = (value) =>
    go(value === CHOSEN ? { since: setup.history_starts, until: setup.today } : { since: value, until: null });
  const projects = [...new Set([...setup.projects, project])]
    .filter(Boolean)
    .map((path) => [path, setup.projectName(path)]);
  projects.sort((one, other) => one[1].localeCompare(other[1]));
  return [
    ["member", "machine"].map(chip),
    choice("project", "Project", [["", "All projects"], ...projects], project, (value) => go({ project: value })),
    choice("range", "Days", Object.entries({ ...RANGES, [CHOSEN]: "Chosen days" }), range, setRange),
    range === CHOSEN && dayRange(since, until),
  ];
}

/** A team's filter is set by a click on a name, and this takes it off. */
function chip(filter) {
  const name = filters()[filter];
  const onclick = () => go({ [filter]: null });
  return name && h("button", { onclick, title: `Show every ${filter}` }, `${capital(filter)}: ${name} ×`);
}

/** Applied by a button, because a date that is half typed is already a date. */
function dayRange(since, until) {
  const field = (name, value) =>
    h("input", { type: "date", "aria-label": name, value: /^\d{4}-\d\d-\d\d$/.test(value) ? value : null });
  const [first, last] = [field("First day", since), field("Last day", until)];
  const onsubmit = (event) => {
    event.preventDefault();
    go({ since: first.value, until: last.value });
  };
  return h("form.controls", { onsubmit }, first, last, h("button", { id: "apply" }, "Apply"));
}

export function exportButton(name, more = () => ({})) {
  const onclick = () =>
    download(name, { ...filters(), ...more() }).catch((error) => alert(`${error.message} ${error.hint}`));
  return h("button", { onclick }, "Export CSV");
}
