// Spend: each day's cost, stacked in one of several ways, with hidden spend on top.

import { filters, remember, UNFILTERED, varied } from "../address.js";
import { chart, dropUnseenCharts, hatching, resolve, spotlighting } from "../charts.js";
import { fill, h } from "../dom.js";
import { exportButton, filterControls } from "../filters.js";
import { capital, cost, count, day, dollars, fixed, percent, tokens, wholePercent } from "../format.js";
import {
  barList,
  card,
  colourOf,
  columns,
  disclosure,
  footnote,
  gauged,
  heading,
  segments,
  stat,
  stats,
  swatch,
} from "../parts.js";
import { nothingSelected, prose, unpriced, warning } from "../states.js";
import { table } from "../table.js";

export default async function spend({ setup, state, ask }) {
  const report = await ask("spend", filters());
  let by = setup.groupings.includes(state.by) ? state.by : setup.groupings[0];
  const top = heading(
    "Spend",
    "Where it went, day by day.",
    filterControls(setup),
    exportButton("spend.csv", () => ({ by })),
  );
  if (!report.days.length) return [top, nothingSelected("spend")];

  for (const [grouping, stack] of Object.entries(report.stacks)) {
    report.stacks[grouping] = dressed(stack, grouping === "project" ? setup.projectName : String);
  }
  const picture = h("div", daily(report, by));
  const restack = (grouping) => {
    remember({ by: (by = grouping) });
    fill(picture, daily(report, by));
    dropUnseenCharts();
  };
  const names = Object.fromEntries(setup.groupings.map((grouping) => [grouping, capital(grouping)]));
  return [
    top,
    unpriced(report.unpriced_models),
    card(
      null,
      totals(report),
      h(".card-head", h("h2", "Each day"), h(".controls", segments("Stack by", names, by, restack))),
      picture,
    ),
    report.hidden.groups.length > 0 && members(report.hidden.groups),
    columns(
      setup.groupings.map((grouping) => grouping !== "member" && breakdown(report, grouping)),
      hiddenCard(report.hidden),
    ),
  ];
}

function totals({ totals, hidden }) {
  const { hidden_usd, hidden_share } = hidden.totals;
  const share = `${percent(hidden_share ?? 0)} of ${hidden.sessions.unknown ? "the sessions judged" : "all spend"}`;
  return stats(
    stat("In transcripts", cost(totals), count(totals.requests, "request")),
    hidden_usd == null ? stat("Hidden", "?", "not measured") : stat("Hidden", dollars(hidden_usd), share),
    stat("Cache reads", tokens(totals.cache_read_tokens), "tokens sent again"),
    stat("Cache writes", tokens(totals.cache_write_tokens), "new text, and cold starts"),
    stat("Output", tokens(totals.output_tokens), "replies and thinking"),
  );
}

function dressed(stack, nameOf) {
  const rest = { name: "(everything else)", colour: colourOf(null) };
  const own = (key, at) => ({ name: nameOf(key) || "(none)", colour: colourOf(at) });
  return stack.map((series, at) => ({ ...series, ...(series.key == null ? rest : own(series.key, at)) }));
}

function daily(report, by) {
  const hidden = { name: "hidden", daily_usd: report.hidden_daily_usd, colour: "hatched" };
  const stack = [...report.stacks[by], ...(report.hidden.totals.hidden_usd ? [hidden] : [])];
  const frame = chart(`Cost on each day by ${by}. The table below has the figures.`, {
    type: "bar",
    labels: report.days.map(day),
    datasets: stack.map((series) => ({
      label: series.name,
      data: series.daily_usd,
      backgroundColor: series === hidden ? hatching() : resolve(series.colour),
      borderColor: resolve("var(--card)"),
      borderWidth: { top: 1 },
      borderRadius: 3,
      categoryPercentage: 0.86,
      maxBarThickness: 64,
    })),
    x: { stacked: true },
    y: { stacked: true },
    tick: (value) => dollars(value).replace(".00", ""),
    tooltip: {
      title: ([item]) =>
        item && `${report.days[item.dataIndex]} · ${dollars(report.visible.daily_usd[item.dataIndex])} in transcripts`,
      label: (item) => `${dollars(item.raw)}  ${item.dataset.label}`,
    },
  });
  const key = (series, at) =>
    h("li", { tabindex: 0, ...spotlighting(frame, at) }, swatch(series.colour), h("span.clip", series.name));
  const column = (series) => [
    series.name,
    (at) => (series.daily_usd[at] ? dollars(series.daily_usd[at]) : ""),
    "right",
  ];
  const figures = () =>
    table(
      [["Day", (at) => report.days[at]], column({ ...report.visible, name: "In transcripts" }), ...stack.map(column)],
      [...report.days.keys()],
    );
  return [frame, h("ul.legend", stack.map(key)), disclosure("As a table", figures)];
}

/** Every member, where a stack has room for only the dearest. */
function members(groups) {
  const dearestFirst = groups.toSorted((one, other) => other.totals.cost_usd - one.totals.cost_usd);
  const most = dearestFirst[0].totals.cost_usd || 1;
  return card(
    "By member",
    table(
      [
        ["Member", ({ key }) => h("a.clip", { href: varied({ member: key }) }, key), "grow"],
        ["In transcripts", ({ totals }) => dollars(totals.visible_usd), "right wide"],
        ["Hidden", ({ totals }) => dollars(totals.hidden_usd), "right"],
        ["Hidden share", ({ totals }) => percent(totals.hidden_share), "right wide"],
        ["Total", ({ totals }) => gauged(dollars(totals.cost_usd), totals.cost_usd / most), "right gauge"],
      ],
      dearestFirst,
    ),
  );
}

function breakdown(report, grouping) {
  const row = (series) => ({
    name: series.name,
    title: series.key || null,
    weight: series.cost_usd,
    colour: series.colour,
    figures: [dollars(series.cost_usd), series.cost_usd ? wholePercent(series.cost_usd / report.totals.cost_usd) : ""],
    href: grouping in UNFILTERED && series.key ? varied({ [grouping]: series.key }) : null,
  });
  const stack = report.stacks[grouping];
  return stack.length > 0 && card(`By ${grouping}`, barList(stack.map(row)));
}

function hiddenCard({ rows, totals, sessions, came_back, telemetry_on, last_event_ms }) {
  const row = (one) => ({
    name: one.key,
    title: one.name,
    detail: one.requests == null ? "" : `${fixed(one.requests)}×`,
    weight: one.cost_usd,
    colour: "hatched",
    figures: [`${one.estimated ? "~" : ""}${dollars(one.cost_usd)}`, percent(one.cost_share)],
  });
  const dearest = rows.find((one) => one.switch === "on");
  return card(
    ["Hidden spend", "requests in no transcript"],
    rows.length ? barList(rows.map(row)) : h("p", totals.hidden_usd == null ? "Not measured yet." : "None was found."),
    came_back.length > 0 && warning(`No longer off: ${came_back.join(", ")}. Run \`ctxtoll hidden verify\`.`),
    sessions.unknown > 0 &&
      footnote(`Unknown for ${count(sessions.unknown, "session")}: still open, killed, or from an older client.`),
    dearest && footnote(prose(`To stop ${dearest.name.toLowerCase()}: \`ctxtoll hidden off ${dearest.key}\``)),
    !telemetry_on &&
      !last_event_ms &&
      footnote(prose("To measure every session and name each source: `ctxtoll enable telemetry`")),
  );
}
