"""The causes of the bill, one session's context over time, and habits."""

from collections import Counter
from itertools import pairwise
from math import ceil

from rich.console import RenderableType
from rich.text import Text

from ctxtoll.core.trace import DISTILLATION
from ctxtoll.core.units import count, dollars, tokens
from ctxtoll.reports.why.attribution import COMPACTION
from ctxtoll.reports.why.causes import REST, Row, Why
from ctxtoll.reports.why.habits import Habits
from ctxtoll.reports.why.timeline import COLD_START, Timeline
from ctxtoll.terminal.console import bar, heading, label, make_console, show, table

_TITLES = {"mcp": "MCP server"}
_CHART_ROWS = 8
_BLOCKS = " ▁▂▃▄▅▆▇█"
# Where several fall in one column, the later one here shows.
_MARKS = {COLD_START: ("*", "yellow"), DISTILLATION: ("D", "green"), COMPACTION: ("C", "magenta")}


def draw_why(report: Why, top: int, timeline: Timeline | None) -> None:
    console = make_console()
    title = _TITLES.get(report.by, report.by)
    scope = f"session {report.session_name}" if report.session_id else ""
    parts: list[RenderableType] = [heading(f"What it cost, by {title}", scope)]
    if not report.rows:
        show(*parts, Text("No requests in this selection."), console=console)
        return
    named = [row for row in report.rows if row.key != REST]
    shown, rest = named[:top], named[top:] + [row for row in report.rows if row.key == REST]
    total_usd, dearest = report.totals.cost_usd, max([row.cost_usd or 0 for row in shown], default=0)

    def line(name: str, row: Row, style: str = "") -> list[Text]:
        percent = f"{(row.cost_usd or 0) / total_usd:.0%}" if total_usd else ""
        counts = [f"{number:,}" if number else "" for number in (row.reads, row.calls - row.reads * by_file)]
        texts = [name, *counts, tokens(row.tokens) if row.tokens else "", dollars(row.cost_usd), percent]
        share = (row.cost_usd or 0) / dearest if dearest and not style else 0
        return [*(label(text, style) for text in texts), bar(share, 12)]

    by_file = report.by == "file"
    names = _short_paths([row.key for row in shown]) if by_file else [row.key for row in shown]
    lines = [line(name, row) for name, row in zip(names, shown, strict=True)]
    if rest:
        rest_usd = total_usd and sum(row.cost_usd or 0 for row in rest)
        lines.append(line(REST, Row(REST, rest_usd, 0, 0, 0), "dim"))
    lines += [[], line("Total", Row("", total_usd, 0, 0, 0), "bold")]
    headers = [
        f"~{title[0].upper()}{title[1:]}",
        ">Reads",
        ">Edits" if by_file else ">Calls",
        ">Tokens",
        ">Cost",
        ">Share",
        "",
    ]
    if not by_file:
        headers, lines = headers[:1] + headers[2:], [cells[:1] + cells[2:] for cells in lines]
    parts.append(table(headers, lines, console.width, drop=[6, 3, 5, 2, 1] if by_file else [5, 2, 1, 4]))
    if timeline and timeline.points:
        parts += [Text(), *_chart(timeline, console.width)]
    footer = "A token is paid for on every request that carries it. Tokens are estimates."
    if report.by == "cause":
        footer += "\n`ctxtoll floor` counts more: the first prompt, and the floor's part of rebuilds."
    show(*parts, Text(footer, "dim"), console=console)


def _short_paths(paths: list[str]) -> list[str]:
    """The last two parts of each path, or as many more as tell it from the others."""
    parts = [path.replace("\\", "/").split("/") for path in paths]
    names = ["/".join(one[-2:]) for one in parts]
    for length in range(3, max(map(len, parts), default=0) + 1):
        shared = Counter(names)
        names = ["/".join(one[-length:]) if shared[name] > 1 else name for name, one in zip(names, parts, strict=True)]
    return names


def _chart(timeline: Timeline, width: int) -> list[Text]:
    sizes = [point.context_tokens for point in timeline.points]
    room = max(min(width, 100) - 6, 1)
    columns = min(room, len(sizes) * 4)
    starts = [column * len(sizes) // columns for column in range(columns + 1)]
    spans = [range(start, max(end, start + 1)) for start, end in pairwise(starts)]
    peak = max(sizes)
    eighths = [ceil(max(sizes[span.start : span.stop]) / peak * _CHART_ROWS * 8) for span in spans]
    lines = [heading("Context over time", count(len(sizes), "request"))]
    for row in reversed(range(_CHART_ROWS)):
        axis = tokens(peak * (row + 1) / _CHART_ROWS) if row % 4 == 3 else ""
        cells = "".join(_BLOCKS[min(max(height - row * 8, 0), 8)] for height in eighths)
        lines.append(Text.assemble((f"{axis:>5} ", "dim"), (cells, "cyan"), no_wrap=True))
    signs = [(" ", "")] * columns
    legend: list[str | tuple[str, str]] = []
    for kind, sign in _MARKS.items():
        points = [mark.point for mark in timeline.marks if mark.kind == kind]
        for point in points:
            signs[next(column for column, span in enumerate(spans) if point in span)] = sign
        legend += [sign, f" {count(len(points), kind)}  "] if points else []
    return [*lines, Text.assemble(" " * 6, *signs, no_wrap=True), Text.assemble(" " * 6, *legend)] if legend else lines


def draw_habits(habits: Habits) -> None:
    console = make_console()

    def size(number: int | None) -> str:
        return "?" if number is None else tokens(number)

    def percent(share: float | None) -> str:
        return "?" if share is None else f"{share:.0%}"

    lines = [
        ["Starting context, median", size(habits.median_starting_tokens), "ctxtoll floor lowers it"],
        ["Growth per request", size(habits.growth_tokens_per_request), "ctxtoll why --by tool names the cause"],
        ["Context carried, mean", size(habits.mean_context_tokens), "every request pays for all of it"],
        ["Sessions past 150k", percent(habits.share_of_sessions_past_150k), "ctxtoll replay prices the cures"],
        ["Tokens typed", size(habits.typed_tokens), "an estimate"],
        [
            "Tokens re-read",
            size(habits.reread_tokens),
            f"{habits.reread_tokens // max(habits.typed_tokens, 1):,} for each one typed",
        ],
        [
            "Spend in the top tenth of sessions",
            percent(habits.top_tenth_share_of_spend),
            "ctxtoll usage session lists them",
        ],
    ]
    rows = [[label(name), label(figure, "bold"), label(hint, "dim")] for name, figure, hint in lines]
    grid = table(["~", ">", ""], rows, console.width, drop=[2]) if habits.sessions else "No requests in this selection."
    show(heading("Habits", count(habits.sessions, "session")), grid, console=console)
