"""The usage report as a table."""

from rich.text import Text

from ctxtoll.core.units import MINUTE_MS, dollars, duration, folder_name, project_names, tokens
from ctxtoll.reports.usage import Figures, Row, Usage
from ctxtoll.terminal.console import bar, heading, label, make_console, show, table

_TITLES = {
    "daily": "Day",
    "weekly": "Week of",
    "monthly": "Month",
    "session": "~Session",
    "project": "~Project",
    "branch": "~Branch",
    "model": "~Model",
    "member": "~Member",
    "machine": "~Machine",
    "blocks": "Block from",
}


def cost_text(figures: Figures) -> str:
    """A plus marks a cost that leaves out requests with no price."""
    return dollars(figures.cost_usd) + "+" * (0 < figures.unpriced_requests < figures.requests)


def _names(report: Usage) -> list[str]:
    if report.kind == "blocks":
        return [row.key[:16].replace("T", " ") + " ●" * bool(row.active) for row in report.rows]
    if report.kind == "project":
        names = project_names([row.key for row in report.rows])
        return [names[row.key] for row in report.rows]
    return [row.name or row.key for row in report.rows]


def draw_usage(report: Usage) -> None:
    console = make_console()
    title = _TITLES[report.kind]
    dearest = max([row.cost_usd or 0 for row in report.rows], default=0) or 1

    def line(name: str, figures: Figures, style: str = "", row: Row | None = None) -> list[Text]:
        counts = figures.input_tokens, figures.output_tokens, figures.cache_write_tokens, figures.cache_read_tokens
        place = [row.key[:8], folder_name(row.project or ""), (row.last_activity or "")[:10]] if row else ["", "", ""]
        texts = [name or "(none)", *place, f"{figures.requests:,}", *map(tokens, counts), cost_text(figures)]
        return [*(label(text, style) for text in texts), bar((figures.cost_usd or 0) / dearest if row else 0, 10)]

    lines = []
    for name, row in zip(_names(report), report.rows, strict=True):
        lines.append(line(name, row, row=row))
        lines += [line(f"  {model.key.removeprefix('claude-')}", model, "dim") for model in row.models or []]
    lines += [[], line("Total", report.totals, "bold")]
    headers = [title, "Id", "~Project", "Last", ">Requests", ">Input", ">Output", ">Write", ">Read", ">Cost", ""]
    if report.kind == "session":
        grid = table(headers, lines, console.width, drop=[5, 7, 6, 8, 3, 10, 4, 2, 1])
    else:
        lines = [cells[:1] + cells[4:] for cells in lines]
        grid = table([f"~{title.lstrip('~')}", *headers[4:]], lines, console.width, drop=[2, 7, 1, 4, 3, 5])

    parts = [
        heading(f"Usage, {report.kind}" if title[0] != "~" else f"Usage by {report.kind}", report.timezone),
        grid if report.rows else Text("No requests in this selection."),
    ]
    for row in report.rows:
        if pace := row.active:
            left, rate = duration(pace.remaining_minutes * MINUTE_MS), dollars(pace.cost_usd_per_hour)
            parts.append(
                Text(f"● Open for {left} more. At {rate} an hour it ends near {dollars(pace.projected_cost_usd)}.")
            )
    footer = f"Write, Read: cache tokens. List prices, not a bill. History from {report.history_starts}."
    show(*parts, Text(footer, "dim"), console=console)
