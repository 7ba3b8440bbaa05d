// The Distill and Trim images buttons, and their dialog: a preview, then the result.

import { link } from "./address.js";
import { act } from "./api.js";
import { h } from "./dom.js";
import { count, dollars, fixed, shortener, size, tokens } from "./format.js";
import { command, disclosure, footnote, segments, stat, stats } from "./parts.js";
import { later, prose, warning } from "./states.js";
import { table } from "./table.js";

export function shrinkButtons(session, name, classes = "") {
  const button = (text, rules, kind) =>
    h(
      `button${kind}`,
      { id: `${rules}-${session}`, "aria-label": `${text}: ${name}`, onclick: () => open(session, name, rules) },
      text,
    );
  return [button("Distill", "deep", classes || ".primary"), button("Trim images", "images", classes)];
}

const subjectOf = ({ subject, tool, media_type }) =>
  /^(\/|\w:\\)\S*$/.test(subject) ? shortener([subject])(subject) : subject || media_type || tool;

export const removedTable = (removed) =>
  table(
    [
      ["Tool", (item) => item.tool || item.media_type, "wide"],
      ["Subject", (item) => h("span.clip", { title: item.subject }, subjectOf(item)), "grow"],
      ["Characters", (item) => fixed(item.chars), "right wide"],
      ["To get it back", (item) => h("code", `ctxtoll recall ${item.id}`)],
    ],
    removed,
  );

function open(session, name, rules) {
  const body = h("div", { "aria-live": "polite" });
  const close = h("button.quiet.close", { onclick: () => dialog.close(), "aria-label": "Close" }, "×");
  const levels = rules !== "images" && segments("Rules", { deep: "Deep rules", basic: "Basic rules" }, rules, preview);
  const title = h("h2", { id: "dialog-title" }, rules === "images" ? "Trim images" : "Distill");
  const head = h(".card-head", title, h("span.muted.clip", name), h(".controls", levels), close);
  const dialog = h("dialog", { "aria-labelledby": title.id, onclose: () => dialog.remove() }, head, body);

  function preview(rules) {
    const write = () => {
      if (levels) levels.remove();
      close.focus();
      later(body, () => act("distill", { session, rules, preview: false }), result, "Writing the new session.");
    };
    const draw = ({ distillation }) => [
      outcome(distillation),
      byContent(distillation),
      h(
        ".dialog-foot",
        h("p.muted", "Nothing is written yet. The original stays as it is, and all that is removed can be recalled."),
        h("button.primary", { onclick: write }, "Write the new session"),
      ),
    ];
    later(body, () => act("distill", { session, rules }), draw, "Measuring the session. Nothing is written.");
  }

  document.body.append(dialog);
  dialog.showModal();
  preview(rules);
}

function result({ distillation: report, index }) {
  const address = link("sessions", { id: report.session_id });
  const copy = h("a", { href: address }, report.title);
  return [
    h(
      ".done",
      h("p", "New session: ", copy, ". Resume it in the project's folder:"),
      command(`claude --resume ${report.session_id}`),
    ),
    outcome(report),
    disclosure("By kind of content", () => byContent(report)),
    h("h3", "What was removed"),
    index.removed.length > 0 && removedTable(index.removed),
    footnote(
      prose(
        `Stashed ${count(report.stashed, "item")} for \`ctxtoll recall\`. The original is unchanged and backed up.`,
      ),
    ),
  ];
}

function outcome(report) {
  const { payoff } = report;
  const pair = (write, before, after) => [h("span.before", write(before), " → "), write(after)];
  const pays = payoff.turns ? `after ${count(payoff.turns, "turn")}; each tool round is one` : "at once";
  return [
    stats(
      stat("Context tokens", pair(tokens, report.tokens_before, report.tokens_after)),
      stat(
        `Next turn, ${payoff.cache_is_warm ? "warm" : "cold"} cache`,
        pair(dollars, payoff.next_usd_before, payoff.next_usd_after),
      ),
      stat("Each later turn", pair(dollars, payoff.later_usd_before, payoff.later_usd_after)),
    ),
    payoff.turns == null
      ? warning("The context is no smaller, so this saves nothing.")
      : h("p", `The cache rewrite pays off ${pays}.`),
  ];
}

function byContent(report) {
  const kinds = report.kinds.filter(
    (kind) => kind.bytes_before || kind.bytes_after || kind.tokens_before || kind.tokens_after,
  );
  return [
    table(
      [
        ["Content", (row) => row.kind ?? "total", "grow"],
        ["File before", (row) => size(row.bytes_before), "right wide"],
        ["File after", (row) => size(row.bytes_after), "right wide"],
        ["Tokens before", (row) => tokens(row.tokens_before), "right"],
        ["Tokens after", (row) => tokens(row.tokens_after), "right"],
      ],
      [...kinds, report],
      { rowClass: (row) => (row === report ? "total" : null) },
    ),
    footnote(
      `Tokens are estimates, ${report.calibrated ? "fitted to the session's usage" : "with no usage to fit them to"}. `,
      "Costs are input only, at list price. ",
      report.skipped_lines && `Left out ${count(report.skipped_lines, "broken line")}.`,
    ),
  ];
}
