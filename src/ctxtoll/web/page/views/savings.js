// Savings: the measured account of what ctxtoll did, beside the replay of what each policy would have saved.

import { filters, link } from "../address.js";
import { fill, h } from "../dom.js";
import { filterControls } from "../filters.js";
import { count, dollars, fixed, tokens } from "../format.js";
import { card, columns, command, footnote, gauged, heading, stat, stats } from "../parts.js";
import { later, nothingSelected, notice, unpriced, warning } from "../states.js";
import { table } from "../table.js";

const NAMES = { floor: "floor fixes", hidden: "hidden sources off", guard: "guard trips", total: "Total" };
const RULES_SHOWN = 8;

/** Even a loss too small to round to a cent keeps its sign. */
const net = (amount) => (amount < 0 ? h("span.loss", `-${dollars(-amount)}`) : dollars(amount));
const saving = (share) =>
  h(share <= -0.0005 ? "span.loss" : "span", `${fixed(Math.abs(share) < 0.0005 ? 0 : share * 100, 1)}%`);

export default async function savings({ setup, ask }) {
  const report = await ask("savings", filters());
  const waiting = "Replaying every session under each policy. Later replays take only what is new.";
  const advice = h(".stack");
  const drawReplay = (replay) => {
    const steps = replay.best.map((step) =>
      h("li", h("strong", step.title), step.catch && h("span.muted", step.catch), command(step.command)),
    );
    fill(advice, steps.length && card(["Best for you", "the steps, from the replay"], h("ul.advice", steps)));
    return replayed(replay);
  };
  return [
    heading("Savings", "Net of cache rewrites, summaries and recalls.", filterControls(setup)),
    unpriced(report.unpriced_models),
    columns(
      h(".stack", card(["Measured", "what ctxtoll did, on the requests that followed"], measured(report)), advice),
      card(
        ["Replayed", "what each policy would have done"],
        later(h("div"), () => ask("replay", filters()), drawReplay, waiting),
      ),
    ),
  ];
}

function measured({ rows, rules, often_recalled, totals, share }) {
  if (!rows.length) {
    return notice(
      "ctxtoll has removed nothing in this selection",
      "The replay shows what it could save you. Distil a session, or enable a feature, and its saving is measured here.",
    );
  }
  const lines = rows.flatMap((row) => (row.key === "filter" ? [row, ...rules.slice(0, RULES_SHOWN)] : [row]));
  const charge = (amount) => (amount ? dollars(amount) : "");
  return [
    stats(
      stat("Net saving", net(totals.net_usd), share != null && [saving(share), " of what it would have cost"]),
      stat("Not sent", tokens(totals.avoided_tokens), `${tokens(totals.removed_tokens)} tokens × the requests after`),
    ),
    table(
      [
        ["Action", (row) => (rules.includes(row) ? row.key : (NAMES[row.key] ?? row.key))],
        ["Times", (row) => fixed(row.events), "right wide"],
        ["Saved", (row) => dollars(row.gross_usd), "right"],
        ["Rewrites", (row) => charge(row.rewrite_usd), "right wide"],
        ["Recalls", (row) => charge(row.recall_usd), "right wide"],
        ["Net", (row) => net(row.net_usd), "right"],
      ],
      [...lines, totals],
      { rowClass: (row) => (row === totals ? "total" : rules.includes(row) ? "minor" : null) },
    ),
    often_recalled.map((rule) =>
      warning(
        `What the rule ${rule} cuts keeps being recalled. Give it \`keep\` patterns or \`leave_alone\` in filter.toml.`,
      ),
    ),
    footnote(
      "Removed tokens are estimates. Requests and cache hits are as recorded, at list price.",
      rows.some((row) => row.net_usd == null) && " ? cannot be known and is not in the total.",
    ),
  ];
}

function replayed({ sessions, policies, best, caveat, recorded_usd, simulated_usd }) {
  if (!sessions) return nothingSelected("savings", "No session in this selection can be replayed");
  const named = Object.fromEntries(policies.map((policy) => [policy.name, policy]));
  const greatest = Math.max(...policies.map((policy) => policy.saving)) || 1;
  const unlessDefault = (cell) => (policy) => policy !== named.default && cell(policy);
  const worst = ({ worst }) =>
    worst &&
    h("a.plain", { href: link("sessions", { id: worst.session_id }), title: worst.name }, saving(worst.saving));
  return [
    stats(
      stat(
        "Best for you",
        saving(named.best.saving),
        best.length
          ? `${dollars(named.best.cost_usd)} in place of ${dollars(named.default.cost_usd)}`
          : "the client as it ships",
      ),
      stat(
        "Replayed",
        fixed(sessions),
        `${sessions === 1 ? "session" : "sessions"}, recorded at ${dollars(recorded_usd)}`,
      ),
    ),
    table(
      [
        ["Policy", (policy) => policy.name],
        ["Cost", (policy) => dollars(policy.cost_usd), "right wide"],
        [
          "Saves",
          unlessDefault((policy) => gauged(saving(policy.saving), policy.saving / greatest, "var(--series-2)")),
          "right gauge",
        ],
        ["Worst session", unlessDefault(worst), "right"],
      ],
      policies,
      { rowClass: (policy) => ({ best: "total", foresight: "faint" })[policy.name] },
    ),
    footnote(
      `With no policy the model gives ${dollars(simulated_usd)} for the ${count(sessions, "session")}. foresight is a bound. ${caveat}`,
    ),
  ];
}
