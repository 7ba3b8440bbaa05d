// Why: the bill as a treemap, from cause to tool to file or command.

import { filters, here, link, varied } from "../address.js";
import { causeColour } from "../causes.js";
import { fill, h } from "../dom.js";
import { filterControls } from "../filters.js";
import { cost, dollars, shortener, tokens, wholePercent } from "../format.js";
import { barList, card, columns, footnote, heading } from "../parts.js";
import { nothingSelected, notice, unpriced } from "../states.js";
import { treemap } from "../treemap.js";

export default async function why({ setup, state, ask }) {
  const report = await ask("why", { ...filters(), session: state.session });
  const { tree, files, commands, totals, session_id: id, session_name: name } = report;
  const scope = id
    ? [
        "What ",
        h("a", { href: link("sessions", { id }) }, name),
        " cost, by cause. ",
        h("a", { href: link("why") }, "Show all sessions"),
      ]
    : "A token is paid for on every request that carries it. This is who put it there.";
  const top = heading("Why", scope, filterControls(setup));
  if (!totals.requests) return [top, nothingSelected("why")];
  if (!totals.cost_usd)
    return [
      top,
      unpriced(report.unpriced_models),
      notice("Nothing here has a price", "`ctxtoll why` lists the causes by tokens."),
    ];

  const body = h("div");
  const figures = (branch) => [dollars(branch.cost_usd), wholePercent(branch.cost_usd / totals.cost_usd)];

  function zoom(keys) {
    history.pushState(null, "", varied({ cause: keys[0], tool: keys[1] }));
    show();
    body.querySelector(".crumbs [aria-current]").focus({ preventScroll: true });
  }

  function show() {
    const trail = [{ key: "All causes", cost_usd: totals.cost_usd, children: tree }];
    for (const key of [here().state.cause, here().state.tool]) {
      const branch = trail.at(-1).children.find((one) => one.key === key && one.children.length);
      if (branch) trail.push(branch);
    }
    const [level, keys] = [trail.at(-1), trail.slice(1).map((branch) => branch.key)];
    const colourOf = (branch) => causeColour(keys[0] ?? branch.key);
    const crumb = (branch, at) =>
      h(
        "button",
        { "aria-current": branch === level ? "location" : null, onclick: () => zoom(keys.slice(0, at)) },
        branch.key,
      );
    const short = shortener(level.children.map((branch) => branch.key));
    const row = (branch) => ({
      name: short(branch.key),
      title: `${branch.key}: ${tokens(branch.tokens)} tokens`,
      weight: branch.cost_usd,
      colour: colourOf(branch),
      figures: figures(branch),
      onclick: branch.children.length ? () => zoom([...keys, branch.key]) : null,
    });
    return fill(
      body,
      h(
        ".card-head",
        h(".crumbs", trail.map(crumb)),
        h("strong", keys.length ? dollars(level.cost_usd) : cost(totals)),
        h(".controls.muted", "Area is cost. Click to look closer."),
      ),
      h(
        ".explorer",
        treemap(level.children, colourOf, (path) => path.length && zoom([...keys, ...path])),
        barList(level.children.map(row)),
      ),
    );
  }

  const culprits = (title, rows, none) => {
    const short = shortener(rows.map((one) => one.key));
    const row = (one) => ({
      name: short(one.key),
      title: one.key,
      detail: one.calls && `${one.calls}×`,
      weight: one.cost_usd,
      figures: figures(one),
    });
    return card(title, rows.length ? barList(rows.map(row)) : footnote(none));
  };
  return [
    top,
    unpriced(report.unpriced_models),
    card(null, show(), footnote("The Floor view counts more: the first prompt, and the floor's part of rebuilds.")),
    columns(
      culprits("Dearest files", files, "No file was read or edited."),
      culprits("Dearest commands", commands, "No command was run."),
    ),
  ];
}
