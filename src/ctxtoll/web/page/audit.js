// The floor's parts and the audit's findings. They come from starting the client, so they wait for a click.

import { act } from "./api.js";
import { h } from "./dom.js";
import { count, dollars, fixed, folderName, tokens } from "./format.js";
import { barList, card, choice, columns, command, footnote } from "./parts.js";
import { later, notice, prose, warning } from "./states.js";

// By project, for as long as the page is open.
const measured = new Map();

export function auditCard(report, setup) {
  const projects = report.by_project.map((spread) => spread.key).filter(Boolean);
  if (!projects.length) return null;
  const body = h("div");
  let project = projects[0];

  function measure(asked) {
    // An action names a session, never a folder. The server knows where that session ran.
    const session = report.sessions.findLast((one) => one.project === asked).session_id;
    const work = async () => measured.set(asked, await act("audit", { session })).get(asked);
    later(body, work, result, "Asking the client. This takes some seconds, and spends no tokens.");
  }

  function show(chosen) {
    project = chosen;
    if (measured.has(project)) later(body, async () => measured.get(chosen), result);
    else if (setup.demo) measure(project);
    else later(body, async () => null, offer);
  }

  show(project);
  const names = projects.map((key) => [key, setup.projectName(key)]);
  const button = h("button.primary", { onclick: () => measure(project) }, "Run the audit");
  return card(
    ["Parts, and what to cut", null, choice("audited", "Project to audit", names, project, show), button],
    body,
  );
}

const offer = () =>
  notice(
    "Ask the client what is in this project's floor",
    "The audit starts Claude Code with your MCP servers and SessionStart hooks, and the project's if you have trusted its folder. It spends no tokens, leaves no session and changes nothing.",
  );

function result({ probe, audit }) {
  const part = (one) => ({
    name: one.name,
    detail: one.deferred_tokens && `${tokens(one.deferred_tokens)} deferred`,
    weight: one.tokens,
    colour: "var(--series-2)",
    figures: [fixed(one.tokens)],
  });
  const basis = `Use is judged on ${count(audit.sessions, "session")}. Dollars are estimates from ${count(audit.priced_days, "day")} of requests, and they overlap.`;
  return [
    columns(
      h(
        "div",
        h("h3", `${fixed(probe.floor_tokens)} tokens in ${folderName(probe.project)}`),
        barList(probe.parts.map(part)),
        footnote(`The client's estimates for ${probe.model}, with tool search ${probe.tool_search ? "on" : "off"}.`),
      ),
      h(
        "div",
        h("h3", audit.findings.length ? "Findings" : "Nothing to cut"),
        h("ul.findings", audit.findings.map(finding)),
        footnote(
          `Run a fix in ${audit.project}. ${basis} `,
          audit.applied.length > 0 && `Already applied: ${audit.applied.join(", ")}.`,
        ),
      ),
    ),
    audit.uncounted.map((line) => warning(`Not counted: ${line}`)),
  ];
}

/** A fix's name can hold that of a server or an agent, and the line is meant for a shell. */
const quoted = (word) => (/^[\w:.@/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function finding(one) {
  const isPriced = one.usd_per_month != null && one.tokens > 0;
  return h(
    "li",
    h(
      ".amount",
      isPriced && h("strong", `${dollars(one.usd_per_month)}/mo`),
      one.tokens > 0 && h(".muted", tokens(one.tokens)),
    ),
    h(
      "div",
      h("strong", one.title),
      one.detail && h("p.muted", prose(one.detail)),
      one.changes.length > 0 && [
        h("p.muted", `You lose: ${one.loses}`),
        command(`ctxtoll floor fix ${quoted(one.id)}`),
      ],
    ),
  );
}
