"""Hidden spend as a table, and the check on its switches."""

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ctxtoll.core.events import UNATTRIBUTED
from ctxtoll.core.units import count, dollars, duration, now_ms, printable
from ctxtoll.reports.hidden import Hidden, Row, Totals
from ctxtoll.reports.verify import Verification
from ctxtoll.sources.switches import is_conversation
from ctxtoll.terminal.console import heading, label, make_console, show, table

_HEADERS = [">Cost", ">Share", ">Requests", ">Share", ">Cold", ">Share", "Switch"]
_STYLES = {"came back": "bold red", "undone": "bold red", "none seen": "green", "no data": "yellow"}


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def _line(row: Row, indent: str = "") -> list[str | Text]:
    return [
        indent + row.key,
        "~" * row.estimated + dollars(row.cost_usd),
        percent(row.cost_share),
        "?" if row.requests is None else f"{row.requests:,}",
        percent(row.request_share),
        dollars(row.cold_usd) if row.cold_usd else "",
        percent(row.cold_share or None),
        "" if indent else row.switch or "",
    ]


def _total_line(name: str, totals: Totals) -> list[str | Text]:
    cost = "unknown" if totals.hidden_usd is None else dollars(totals.hidden_usd)
    return [label(text, "bold") for text in (name, cost, percent(totals.hidden_share), *[""] * 5)]


def _table(title: str, lines: list[list[str | Text]], width: int) -> Table:
    headers = [title, *_HEADERS]
    used = [index for index in range(len(headers)) if any(str(line[index]) for line in lines if line)]
    drop = [used.index(index) for index in (6, 5, 4, 7, 3) if index in used]
    rows = [[line[index] for index in used if line] for line in lines]
    return table([headers[index] for index in used], rows, width, drop)


def draw_hidden(report: Hidden) -> None:
    console, totals, sessions = make_console(), report.totals, report.sessions
    if totals.hidden_usd is None:
        lead = f"Not measured, beside {dollars(totals.visible_usd)} in transcripts."
    else:
        lead = f"{dollars(totals.hidden_usd)} in no transcript, beside {dollars(totals.visible_usd)} in them."
    parts: list[RenderableType] = [heading("Hidden spend"), Text(lead)]
    if report.rows:
        lines = [*map(_line, report.rows), [], _total_line("Hidden", totals)]
        parts += ["", _table("~Source", lines, console.width)]
    if report.by and report.groups:
        lines = []
        for group in report.groups:
            lines += [_total_line(group.key, group.totals), *(_line(row, "  ") for row in group.rows)]
        title = "~Week of" if report.by == "week" else f"~{report.by.capitalize()}"
        parts += ["", _table(title, lines, console.width)]

    notes = [
        f"Judged: {count(sessions.whole, 'session')}"
        + f", and {sessions.partly:,} in part" * bool(sessions.partly)
        + "."
    ]
    if sessions.unknown:
        notes.append(
            f"Unknown: {count(sessions.unknown, 'session')} with {dollars(sessions.unknown_visible_usd)} in "
            "transcripts (still open, killed, or from an older client)."
            + " Shares leave those out."
            * bool(report.rows)
        )
    if any(row.key == UNATTRIBUTED for row in report.rows):
        notes.append("Unattributed is the client's own total less all known requests, priced as an estimate.")
    if any(is_conversation(row.key) for row in report.rows):
        notes.append("Sources such as sdk, repl_main_thread and agent:… are conversations with no transcript here.")
    if any(row.cold_usd for row in report.rows):
        notes.append("A cold request wrote more to the cache than it read.")
    if report.last_event_ms:
        notes.append(f"Telemetry last reported a request {duration(now_ms() - report.last_event_ms)} ago.")
    parts += ["", *(Text(text, "dim") for text in notes)]

    if report.came_back:
        parts.append(Text(f"No longer off: {', '.join(report.came_back)}. Run: ctxtoll hidden verify", "bold red"))
    if dearest := next((row for row in report.rows if row.switch == "on"), None):
        parts.append(Text(f"To stop {dearest.name.lower()}: ctxtoll hidden off {dearest.key}"))
    if not (report.last_event_ms or report.telemetry_on):
        parts.append(Text("To measure every session and name each source: ctxtoll enable telemetry"))
    show(*parts, console=console)


def draw_verification(report: Verification) -> None:
    parts = []
    for switch in report.sources:
        state = (switch.state, _STYLES[switch.state])
        parts.append(Text.assemble((switch.key, "bold"), ", ", state, f": {printable(switch.text)}"))
        if switch.fix:
            parts.append(Text(f"  {switch.fix}", "dim"))
    show(*parts or [Text("No source is switched off. `ctxtoll hidden` shows which would be worth it.")])
