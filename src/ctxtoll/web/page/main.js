// Drawing the view that the address names. A view is `async ({setup, state, ask, signal}) => its elements`.

import { here, link } from "./address.js";
import { report, takeKey } from "./api.js";
import { dropUnseenCharts } from "./charts.js";
import { fill, h } from "./dom.js";
import { capital, count, shortener } from "./format.js";
import { clearing, failure, loading, notice, warning } from "./states.js";
import floor from "./views/floor.js";
import now from "./views/now.js";
import savings from "./views/savings.js";
import session from "./views/session.js";
import sessions from "./views/sessions.js";
import spend from "./views/spend.js";
import why from "./views/why.js";

const VIEWS = { now, spend, sessions, why, floor, savings };
const PATIENCE_MS = 250;
const main = document.querySelector("main");
let drawing = new AbortController();
let setup;
let place;

async function learn() {
  const told = await report("setup");
  setup = { ...told, projectName: shortener(told.projects, 1) };
}

function frame(view) {
  const tab = (name) =>
    h("a", { id: `tab-${name}`, href: link(name), "aria-current": name === view ? "page" : null }, capital(name));
  fill(document.querySelector("nav"), setup.views.map(tab));
  document.querySelector("#demo").hidden = !setup.demo;
  fill(document.querySelector("aside"), setup.warnings.map(warning));
  document.title = `${capital(view)} · ctxtoll`;
  fill(
    document.querySelector("footer"),
    `List prices of ${setup.prices_date}: an index, not your bill. Days are cut in ${setup.timezone}. `,
    setup.history_starts && `History from ${setup.history_starts}. `,
    setup.skipped_lines && `Skipped ${count(setup.skipped_lines, "broken line")}. `,
    `ctxtoll ${setup.version}`,
  );
}

function nothingYet() {
  if (!setup.client_folders.length) return notice("Nothing has been pushed yet", "Reload the page after a push.");
  return notice(
    "No requests are recorded yet",
    `ctxtoll looked in ${setup.client_folders.join(" and ")}. Use Claude Code and come back, or set \`CLAUDE_CONFIG_DIR\` if its files are elsewhere.`,
    "To see the dashboard on generated data: `ctxtoll serve --demo --open`",
  );
}

/** A new place starts at its top, and a keyboard whose link has gone goes on from there. */
function arrive() {
  const { view, state } = here();
  const before = place;
  place = `${view} ${state.id}`;
  if (!before || before === place) return;
  scrollTo(0, 0);
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
}

async function draw() {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  const ask = (name, parameters) => report(name, parameters, signal);
  const waiting = setTimeout(() => signal.aborted || fill(main, loading()), PATIENCE_MS);
  main.ariaBusy = true;
  let content;
  try {
    await takeKey();
    if (!setup?.history_starts) await learn();
    const { view: asked, state } = here();
    const view = setup.views.includes(asked) ? asked : setup.views[0];
    frame(view);
    const render = view === "sessions" && state.id ? session : VIEWS[view];
    content = setup.history_starts || view === "now" ? await render({ setup, state, ask, signal }) : nothingYet();
  } catch (error) {
    content = [failure(error, draw), clearing(here().view)];
    if (!signal.aborted) setup = null;
  }
  clearTimeout(waiting);
  if (signal.aborted) return;
  fill(main, content);
  dropUnseenCharts();
  main.ariaBusy = false;
  arrive();
  if (setup) learn().catch(() => (setup = null)); // For the next view, so that none waits for it.
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function paint() {
  const theme = localStorage.getItem("theme") ?? (systemIsDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
}

document.querySelector("#theme").onclick = () => {
  const isDark = document.documentElement.dataset.theme !== "dark";
  if (isDark === systemIsDark.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark ? "dark" : "light");
  paint();
  draw(); // A canvas does not follow the style sheet.
};
systemIsDark.onchange = () => {
  paint();
  draw();
};
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  draw();
});
paint();
draw();
