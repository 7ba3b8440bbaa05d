"""The floor's parts, the audit's findings, and what a fix achieved."""

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from ctxtoll.audit.finding import Finding
from ctxtoll.audit.fix import Fix
from ctxtoll.audit.probe import Probe
from ctxtoll.core.units import count, dollars, folder_name, printable, tokens
from ctxtoll.install.editing import Outcome
from ctxtoll.reports.audit import Audit
from ctxtoll.terminal.console import bar, heading, label, make_console, show, table
from ctxtoll.terminal.install import show_outcome


def _uncounted(lines: list[str]) -> list[Text]:
    return [Text(printable(f"Not counted: {line}"), "yellow") for line in lines]


def show_probe(probe: Probe) -> None:
    console = make_console()
    tallest = max(1, *(part.tokens for part in probe.parts))
    rows: list[list[str | Text]] = [
        [
            part.name,
            f"{part.tokens:,}",
            label(f"{part.deferred_tokens:,}" if part.deferred_tokens else "", "dim"),
            bar(part.tokens / tallest, 20),
        ]
        for part in probe.parts
    ]
    rows += [[], [label("Floor", "bold"), label(f"{probe.floor_tokens:,}", "bold"), "", ""]]
    search = "on" if probe.tool_search else "off"
    parts: list[RenderableType] = [
        heading(f"Floor of {folder_name(probe.project)}", f"{probe.model}, tool search {search}"),
        "",
        table(["~Part", ">Tokens", ">Deferred", ""], rows, console.width, drop=[3, 2]),
        "",
    ]
    if probe.compare:
        tallest = max(1, *(each.floor_tokens for each in probe.compare))
        rows = [
            [
                each.setting,
                f"{each.floor_tokens:,}",
                "deferred" if each.tool_search else "loaded",
                bar(each.floor_tokens / tallest, 20),
            ]
            for each in probe.compare
        ]
        parts += [table(["ENABLE_TOOL_SEARCH", ">Floor", "Tools", ""], rows, console.width, drop=[3]), ""]
    method = "These are the client's estimates. No tokens were spent."
    if probe.measured:
        method = "Each floor was measured by one request. The parts are estimates, scaled to it."
    show(*parts, *_uncounted(probe.uncounted), Text(method, "dim"), console=console)


def finding_block(finding: Finding) -> Table:
    cost = "" if finding.usd_per_month is None or not finding.tokens else f"{dollars(finding.usd_per_month)}/mo"
    lines = [Text(printable(finding.title), "bold"), Text(printable(finding.detail))]
    if finding.changes:
        caveat = "" if finding.supported else "  (not taken by --yes)"
        lines.append(Text(f"You lose: {finding.loses}", "dim"))
        lines.append(Text.assemble((printable(f"ctxtoll floor fix {finding.id}"), "cyan"), (caveat, "dim")))
    grid = Table.grid(
        Column(width=10, justify="right"), Column(width=5, justify="right"), Column(overflow="fold"), padding=(0, 2)
    )
    grid.add_row(
        Text(cost, "bold"), tokens(finding.tokens) if finding.tokens else "", Text("\n").join(filter(None, lines))
    )
    return grid


def show_audit(audit: Audit) -> None:
    parts: list[RenderableType] = [
        heading(f"Floor of {folder_name(audit.project)}", f"about {tokens(audit.floor_tokens)} tokens"),
        "",
    ]
    for finding in audit.findings:
        parts += [finding_block(finding), ""]
    if not audit.findings:
        parts += ["Nothing to cut.", ""]
    parts += _uncounted(audit.uncounted)
    if audit.applied:
        parts.append(Text(printable(f"Already applied: {', '.join(audit.applied)}. To undo: ctxtoll floor fix --undo")))
    basis = "There is no history yet, so nothing is priced or judged unused."
    if audit.sessions:
        basis = (
            f"Use is judged on {count(audit.sessions, 'session')}. Dollars are estimates at list price from "
            f"{count(audit.priced_days, 'day')} of requests, and they overlap."
        )
    parts.append(Text(basis, "dim"))
    if supported := sum(finding.supported for finding in audit.findings):
        parts.append(Text(f"`ctxtoll floor fix --yes` tries {supported} of these and keeps what lowers the floor."))
    show(*parts)


def show_fix(fix: Fix) -> None:
    show_outcome(Outcome(fix.diff, fix.backup), dry_run=False)
    rows: list[list[str | Text]] = [
        [
            step.id,
            f"{step.tokens_after - step.tokens_before:+,}",
            label("kept", "green") if step.kept else label(f"taken back: {step.reason}", "yellow"),
        ]
        for step in fix.steps
    ]
    console = make_console()
    saving = 1 - fix.tokens_after / max(fix.tokens_before, 1)
    result = f"The floor went from {fix.tokens_before:,} to {fix.tokens_after:,} tokens: {saving:.0%} less."
    ending = [
        Text(result, "bold"),
        Text("The client's estimate, for new sessions. To undo: ctxtoll floor fix --undo", "dim"),
    ]
    show("", table(["~Fix", ">Tokens", "~"], rows, console.width), "", *ending[: 2 * bool(fix.diff)], console=console)
