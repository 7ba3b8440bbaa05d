// Floor: the context at each session's first reply, over time and by group.

import { filters, UNFILTERED, varied } from "../address.js";
import { auditCard } from "../audit.js";
import { chart, resolve } from "../charts.js";
import { h } from "../dom.js";
import { filterControls } from "../filters.js";
import { count, day, dollars, percent, tokens } from "../format.js";
import { barList, card, columns, disclosure, heading, stat, stats } from "../parts.js";
import { nothingSelected, warning } from "../states.js";
import { table } from "../table.js";

const WEEK_MS = 7 * 24 * 3_600_000;
const ROWS = 6;
const TEAM_ROWS = 12;
const FINDINGS = 4;

export default async function floor({ setup, ask }) {
  const report = await ask("floor", filters());
  const { overall, subagents } = report;
  const top = heading(
    "Floor",
    "What is in the context before you type. Every request sends it again.",
    filterControls(setup),
  );
  if (!overall) return [top, nothingSelected("floor", "No session began in this selection")];

  const group = (grouping, spreads, nameOf = (key) => key) => {
    const row = (one) => ({
      name: nameOf(one.key) || "(none)",
      detail: `${one.sessions}×`,
      weight: one.median_tokens,
      figures: [tokens(one.median_tokens)],
      href: grouping in UNFILTERED && one.key ? varied({ [grouping]: one.key }) : null,
    });
    return card([`By ${grouping}`, "median"], barList(spreads.map(row)));
  };
  return [
    top,
    card(
      null,
      stats(
        stat(
          "Median floor",
          tokens(overall.median_tokens),
          `${tokens(overall.min_tokens)} to ${tokens(overall.max_tokens)} in ${count(overall.sessions, "session")}`,
        ),
        stat(
          "It cost",
          dollars(report.cost_usd) + (report.cost_usd && report.unpriced_requests ? "+" : ""),
          "over all requests",
        ),
        stat("Share", percent(report.cost_share) || "?", "of the spend in transcripts"),
        subagents &&
          stat("Subagents", tokens(subagents.median_tokens), `median of ${count(subagents.sessions, "agent")}`),
      ),
      h(".card-head", h("h2", "By week"), h("span.muted", "the median, between the least and the most")),
      weekly(report.by_week),
      report.findings.length > 0 && warning(report.findings.slice(0, FINDINGS).join("\n")),
    ),
    setup.can_audit && auditCard(report, setup),
    columns(
      report.by_member.length > 0 && [
        group("member", report.by_member.slice(0, TEAM_ROWS)),
        group("machine", report.by_machine.slice(0, TEAM_ROWS)),
      ],
      group("project", report.by_project.slice(0, ROWS), setup.projectName),
      group("client", report.by_client),
      group("client version", report.by_version.slice(-ROWS)),
    ),
  ];
}

function weekly(weeks) {
  const starts = weeks.map((week) => Date.parse(week.key));
  const everyWeek = Array.from(
    { length: (starts.at(-1) - starts[0]) / WEEK_MS + 1 },
    (_, at) => starts[0] + at * WEEK_MS,
  );
  const colour = resolve("var(--series-2)");
  const faint = colour.replace(")", ", 0.16)");
  const series = (label, field, look) => ({
    label,
    data: weeks.map((week) => week[field]),
    cubicInterpolationMode: "monotone",
    ...look,
  });
  const edge = { borderWidth: 0, pointRadius: weeks.length > 1 ? 0 : 4, backgroundColor: faint };
  const frame = chart("The floor in each week. The table below has the figures.", {
    type: "line",
    labels: starts,
    datasets: [
      series("min", "min_tokens", edge),
      series("median", "median_tokens", {
        borderColor: colour,
        backgroundColor: colour,
        borderWidth: 2.5,
        pointRadius: 3.5,
      }),
      series("max", "max_tokens", { ...edge, fill: 0 }),
    ],
    x: {
      type: "linear",
      bounds: "data",
      afterBuildTicks: (axis) => (axis.ticks = everyWeek.map((value) => ({ value }))),
      ticks: { callback: (ms) => day(new Date(ms).toISOString()) },
    },
    tick: tokens,
    tooltip: {
      title: ([item]) => `Week of ${weeks[item.dataIndex].key} · ${count(weeks[item.dataIndex].sessions, "session")}`,
      label: (item) => `${tokens(item.raw)}  ${item.dataset.label}`,
    },
  });
  frame.classList.add("low");
  const size = (name) => [name, (week) => tokens(week[`${name.toLowerCase()}_tokens`]), "right"];
  const figures = [
    ["Week of", (week) => week.key],
    ...["Min", "Median", "Max"].map(size),
    ["Cost", (week) => dollars(week.cost_usd), "right"],
  ];
  return [frame, disclosure("As a table", () => table(figures, weeks))];
}
