"""The floor report as tables."""

from rich.console import RenderableType
from rich.text import Text

from ctxtoll.core.units import count, dollars, printable, project_names, tokens
from ctxtoll.reports.floor import FloorReport, Spread
from ctxtoll.terminal.console import bar, heading, label, make_console, show, table
from ctxtoll.terminal.hidden import percent

_ROWS = 6
_TEAM_ROWS = 20
_FINDINGS = 4


def _trend(weeks: list[Spread]) -> list[str]:
    if len(weeks) < 2:
        return []
    first, last = (f"{tokens(week.median_tokens)} in the week of {week.key}" for week in (weeks[0], weeks[-1]))
    return [f"Trend: from {first} to {last}."]


def show_floor(report: FloorReport) -> None:
    console, overall = make_console(), report.overall
    title = heading("Floor", "the context at a session's first reply")
    if not overall:
        show(title, Text("No session began in this selection. `ctxtoll floor probe` measures a new one."))
        return
    sections = [
        ("By member", report.by_member, report.by_member[:_TEAM_ROWS]),
        ("By machine", report.by_machine, report.by_machine[:_TEAM_ROWS]),
        ("By client", report.by_client, report.by_client),
        ("By project", report.by_project, report.by_project[:_ROWS]),
        ("By client version", report.by_version, report.by_version[-_ROWS:]),
        ("By week", report.by_week, report.by_week[-_ROWS:]),
    ]
    tallest = max(spread.median_tokens for _, _, shown in sections for spread in [*shown, report.subagents] if spread)
    names = project_names([spread.key for spread in report.by_project[:_ROWS]])

    def line(name: str, spread: Spread, style: str = "") -> list[Text]:
        sizes = map(tokens, (spread.min_tokens, spread.median_tokens, spread.max_tokens))
        cells = [name, f"{spread.sessions:,}", *sizes, dollars(spread.cost_usd)]
        return [*(label(cell, style) for cell in cells), bar(spread.median_tokens / tallest, 10)]

    lines = [line("All sessions", overall, "bold")]
    if report.subagents:
        lines.append(line("Subagents, apart", report.subagents))
    for name, spreads, shown in (section for section in sections if section[1]):
        detail = f" ({len(shown)} of {len(spreads)})" * (len(shown) < len(spreads))
        lines += [[Text()] * 7, [label(name + detail, "bold"), *[Text()] * 6]]
        lines += [line(f"  {names.get(spread.key, spread.key) or '(none)'}", spread) for spread in shown]

    share = f", {percent(report.cost_share)} of the spend in transcripts" if report.cost_share else ""
    cost = dollars(report.cost_usd) + "+" * bool(report.cost_usd and report.unpriced_requests)
    parts: list[RenderableType] = [
        title,
        Text(f"A session starts with {tokens(overall.median_tokens)} tokens, and every request sends them again."),
        Text(f"That cost {cost}{share}."),
        *map(Text, _trend(report.by_week)),
        *(Text(printable(finding), "yellow") for finding in report.findings[:_FINDINGS]),
        "",
        table(["~", ">Sessions", ">Min", ">Median", ">Max", ">Cost", ""], lines, console.width, drop=[6, 2, 4, 1]),
        "",
    ]
    if left_out := report.unmeasured_sessions + sum(session.inherited for session in report.sessions):
        parts.append(Text(f"Not counted: {count(left_out, 'session')} that continued another.", "dim"))
    show(*parts, Text("Its parts: ctxtoll floor probe. What to cut: ctxtoll floor audit.", "dim"), console=console)
