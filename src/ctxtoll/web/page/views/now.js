// Now: the machine's burn, the guard, the quota, and every open session. It looks again every few seconds.

import { link } from "../address.js";
import { fill, h } from "../dom.js";
import { cost, count, dollars, duration, fixed, folderName, tokens, wholePercent } from "../format.js";
import { card, columns, footnote, heading, meter, stat, stats } from "../parts.js";
import { shrinkButtons } from "../shrink.js";
import { failure, notice, prose } from "../states.js";

const LOOK_MS = 3000;
const TRIPS = { asked: "asked about %", refused: "refused %", told: "told % to report", ended: "ended %" };

const levelOf = (share, warm, hot) => (share >= hot ? "hot" : share >= warm ? "warm" : "calm");
const tag = (text, level = "calm") => h(`span.tag.${level}`, text);

export default async function now({ setup, ask, signal }) {
  const body = h(".stack", picture(await ask("now"), setup));
  async function look() {
    if (signal.aborted) return;
    if (!document.hidden && !document.querySelector("dialog") && getSelection().isCollapsed) {
      fill(body, await ask("now").then((report) => picture(report, setup), failure));
    }
    setTimeout(look, LOOK_MS);
  }
  setTimeout(look, LOOK_MS);
  return [heading("Now", "What is running on this machine. It updates by itself."), body];
}

function picture({ watch, guard, today }, setup) {
  const { at_ms, burn, quota, sessions } = watch;
  const limit = (name, one) =>
    one &&
    stat(
      name,
      `${fixed(one.used_percentage)}%`,
      `resets in ${duration(one.resets_at * 1000 - at_ms)} · seen ${duration(at_ms - quota.at_ms)} ago`,
      meter(name, one.used_percentage / 100, levelOf(one.used_percentage, 75, 90)),
    );
  const none = notice(
    "No session is open or lately active",
    "Start Claude Code, and its session appears here.",
    !setup.history_starts && "To see the dashboard on generated data: `ctxtoll serve --demo --open`",
  );
  return [
    card(
      null,
      stats(
        stat("Today", cost(today), count(today.requests, "request")),
        stat(
          "Burn, 10 minutes",
          [tokens(burn["10m"]), watch.burn_level !== "calm" && tag(watch.burn_level, watch.burn_level)],
          "input-equivalents",
        ),
        limit("Quota, 5 hours", quota?.five_hour),
        limit("Quota, 7 days", quota?.seven_day),
        !quota && stat("Quota", "?", prose("only the status line is told: `ctxtoll install`")),
      ),
    ),
    card(
      ["Sessions", "largest context first"],
      sessions.length
        ? h(
            "ul.live",
            sessions.map((row) => watched(row, at_ms)),
          )
        : none,
    ),
    columns(
      guard.budgets.length ? h(".stack", burnCard(watch), card("Budgets", guard.budgets.map(budget))) : burnCard(watch),
      guardCard(guard),
    ),
  ];
}

function watched(row, nowMs) {
  const id = row.session_id;
  const level = levelOf(row.context_tokens / row.compacts_at_tokens, 0.5, 0.75);
  const window = row.window_known ? `${tokens(row.window_tokens).replace(".0", "")} window` : "window unknown";
  const facts = [
    folderName(row.project),
    row.model,
    row.subagents && count(row.subagents, "agent"),
    row.burn["10m"] && `${wholePercent(row.burn_share)} of the burn`,
  ];
  const name = row.last_ms
    ? h("a.clip", { id: `open-${id}`, href: link("sessions", { id }) }, row.name)
    : h("span.clip", row.name);
  return h(
    "li",
    h(
      ".who",
      h(".line", name, tag(row.status ?? row.state, row.state), row.current && tag("current", "plain")),
      h(".muted.clip", facts.filter(Boolean).join(" · ")),
    ),
    h(
      ".context",
      h(
        ".line",
        h("strong", `${row.context_estimated ? "~" : ""}${tokens(row.context_tokens)}`),
        h("span.muted", `compacts at ${tokens(row.compacts_at_tokens)} · ${window}`),
      ),
      meter(`Context of ${row.name}, until it compacts`, row.context_tokens / row.compacts_at_tokens, level),
    ),
    h(
      ".next",
      row.context_tokens > 0 && [
        h(".line", h("strong", dollars(row.next_turn_usd)), h("span.muted", "next turn")),
        row.cache_warm_until_ms
          ? h(".muted", `cache warm for ${duration(row.cache_warm_until_ms - nowMs)}`)
          : h(".cold", "cache cold"),
      ],
    ),
    h(".controls", row.context_tokens > 0 && shrinkButtons(id, row.name, ".small")),
  );
}

function burnCard({ burn, burn_series: series }) {
  const peak = Math.max(...series, 1);
  const step = (value, at) =>
    h("i", { "--share": value / peak, title: `${tokens(value)}, ${duration((series.length - 1 - at) * 600_000)} ago` });
  return card(
    ["Burn", `${tokens(burn["5h"])} input-equivalents in 5 hours`],
    h(".steps", { role: "img", "aria-label": "The burn in each ten minutes of the last five hours" }, series.map(step)),
    h(".line.apart.muted", h("span", "5 hours ago"), h("span", "now")),
  );
}

function against(name, spent, ask, stop, state) {
  return h(
    ".limit",
    h(".line", h("strong", dollars(spent)), h("span.clip", name), state && state !== "calm" && tag(state, "warm")),
    meter(name, spent / stop, levelOf(spent, ask, stop), [ask / stop]),
    h(".muted", `in 10 minutes · asks at ${dollars(ask)} · stops at ${dollars(stop)}`),
  );
}

function guardCard({ at_ms, enabled, paused_until_ms, limits, machine_usd, sessions, trips }) {
  const paused = paused_until_ms && `is paused for ${duration(paused_until_ms - at_ms)}: \`ctxtoll guard resume\``;
  const shown = sessions.filter((row, at) => at === 0 || row.state !== "calm");
  const trip = (one) => {
    const did = TRIPS[one.action]?.replace("%", count(one.times, "agent")) ?? "you allowed more agents";
    const when = at_ms - one.at_ms < 60_000 ? "Just now" : `${duration(at_ms - one.at_ms)} ago`;
    return h("li", h("div", `${when}, ${one.name}: ${did}`), h(".muted", one.cause));
  };
  return card(
    ["Guard", prose(enabled ? paused || "is on" : "is off: `ctxtoll enable guard`")],
    against("This machine", machine_usd, limits.ask_machine_usd, limits.stop_machine_usd),
    shown.map((row) => against(row.name, row.cost_usd, limits.ask_session_usd, limits.stop_session_usd, row.state)),
    trips.length > 0 && [h("h3", "Trips"), h("ul.trips", trips.toReversed().map(trip))],
    sessions.some((row) => ["asking", "stopping"].includes(row.state)) &&
      footnote(prose("To lift the limits for a while: `ctxtoll guard pause`")),
  );
}

function budget(use) {
  const level = { ok: "calm", over: "hot" }[use.state] ?? "warm";
  return h(
    ".limit",
    h(
      ".line",
      h("strong", dollars(use.spent_usd), use.unpriced_requests && "+"),
      h("span", use.name),
      use.state !== "ok" && tag(use.state, level),
    ),
    meter(use.name, use.spent_usd / use.budget_usd, level),
    h(".muted", `of ${dollars(use.budget_usd)} · forecast ${dollars(use.forecast_usd)} at this pace`),
  );
}
