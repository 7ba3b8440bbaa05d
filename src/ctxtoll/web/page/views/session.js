// One session: its context over time, what each cause in it cost, and the buttons that shrink it.

import { link, remember, UNFILTERED } from "../address.js";
import { causeColour } from "../causes.js";
import { spotlighting } from "../charts.js";
import { fill, h } from "../dom.js";
import { cost, count, dollars, fixed, folderName, moment, shortener, tokens } from "../format.js";
import { barList, card, columns, command, disclosure, footnote, heading, stat, stats, swatch } from "../parts.js";
import { removedTable, shrinkButtons } from "../shrink.js";
import { notice } from "../states.js";
import { table } from "../table.js";
import { MARKS, timelineChart } from "../timeline.js";

export default async function session({ state, ask }) {
  const report = await ask("session", { session: state.id });
  const { session_id: id, name, totals, subagents, timeline, index } = report;
  const detail = [
    h("a", { href: link("sessions") }, "Sessions"),
    ...[folderName(report.project), report.model, id].map((fact) => fact && ` · ${fact}`),
  ];
  const figures = stats(
    stat("Cost", cost(totals), count(totals.requests, "request")),
    stat("Subagents", cost(subagents), `${fixed(subagents.requests)} of those requests`),
    stat("Context", report.context_tokens ? tokens(report.context_tokens) : "?", "tokens at the latest request"),
    stat("Cache reads", tokens(totals.cache_read_tokens), "tokens sent again"),
  );
  const origin = index && ["from ", h("a", { href: link("sessions", { id: index.source_id }) }, index.source_title)];
  return [
    heading(name, detail, report.has_transcript ? shrinkButtons(id, name) : h("span.muted", "Its transcript is gone.")),
    timeline.points.length ? overTime(report, figures, state.band) : card(null, figures, noTimeline(report)),
    report.copy_ids.length > 0 &&
      card(["Smaller copies", "resume one in the project's folder"], h("ul.advice", report.copy_ids.map(copy))),
    index && card(["What was removed", h("span", origin)], removedTable(index.removed)),
  ];
}

const copy = (id) =>
  h("li", h("a", { href: link("sessions", { id }) }, id.slice(0, 8)), command(`claude --resume ${id}`));

function noTimeline({ session_id, has_transcript }) {
  const next = has_transcript
    ? `Its chart begins with its next request: \`claude --resume ${session_id}\``
    : "The client deleted its transcript before ctxtoll had read the messages.";
  return notice("No context to draw", next);
}

function overTime({ session_id, timeline, other_usd }, figures, firstCause) {
  const { bands, marks, points } = timeline;
  const ranked = bands.toSorted((one, other) => other.cost_usd - one.cost_usd);
  const whole = link("why", { session: session_id, ...UNFILTERED });
  const other = {
    name: "(everything else)",
    detail: "such as rebuilds, subagents",
    weight: other_usd,
    colour: causeColour(),
    figures: [dollars(other_usd)],
    href: whole,
  };
  const [causes, items] = [h("div"), h("div", { "aria-live": "polite" })];
  const pick = (band) => {
    remember({ band: band.cause });
    show(band);
    items.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const frame = timelineChart(timeline, (at) => pick(bands[at]));

  function show(chosen) {
    const row = (band) => ({
      id: `band-${bands.indexOf(band)}`,
      name: band.cause,
      weight: band.cost_usd,
      colour: causeColour(band.cause),
      figures: [dollars(band.cost_usd)],
      "aria-pressed": band === chosen,
      onclick: () => pick(band),
    });
    fill(causes, barList([...ranked.map(row), ...(other_usd >= 0.005 ? [other] : [])]));
    fill(items, h(".card-head", h("h2", "Dearest items"), h("span.muted", chosen.cause)), dearest(chosen));
  }

  show(bands.find((band) => band.cause === firstCause) ?? ranked.find((band) => band.dearest.length) ?? ranked[0]);
  const key = (band, at) =>
    h("li", { tabindex: 0, ...spotlighting(frame, at) }, swatch(causeColour(band.cause)), band.cause);
  const signs = Object.entries(MARKS)
    .reverse()
    .map(([kind, sign]) => {
      const times = marks.filter((mark) => mark.kind === kind).length;
      return times && h("li", h("span.sign", { "data-kind": kind }, sign), count(times, kind));
    });
  const markColumns = [
    ["Request", (mark) => fixed(mark.point + 1), "right"],
    ["When", (mark) => moment(points[mark.point].at_ms), "wide"],
    ["What", (mark) => mark.kind],
    ["Detail", (mark) => h("span.clip", mark.detail === mark.kind ? "" : mark.detail), "grow"],
    ["Cost", (mark) => dollars(mark.cost_usd), "right"],
  ];
  return [
    card(
      null,
      figures,
      h(
        ".card-head",
        h("h2", "Context over time"),
        h("span.muted", "at each request; click a band"),
        h("ul.legend.controls", signs),
      ),
      frame,
      h("ul.legend", bands.map(key)),
      marks.length > 0 && disclosure("The marks as a table", () => table(markColumns, marks)),
    ),
    columns(card(["What each cause cost", null, h("a", { href: whole }, "As a treemap")], causes), card(null, items)),
  ];
}

function dearest({ cause, dearest }) {
  const short = shortener(dearest.map((item) => item.subject));
  const row = (item) => ({
    name: item.subject ? short(item.subject) : item.tool,
    title: item.subject || item.tool,
    detail: item.subject && item.tool,
    weight: item.cost_usd,
    colour: causeColour(cause),
    figures: [dollars(item.cost_usd), tokens(item.tokens)],
  });
  if (!dearest.length) return footnote("This cause has no separate items. Choose another band.");
  return [
    barList(dearest.map(row)),
    footnote("A token is paid for on every request that carries it. Tokens are estimates."),
  ];
}
