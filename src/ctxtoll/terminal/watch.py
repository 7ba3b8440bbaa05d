"""The watcher's picture, the same for one look and for the live screen."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ctxtoll.core.units import dollars, duration, folder_name, printable, tokens
from ctxtoll.live.watch import Snapshot, Watched
from ctxtoll.terminal.console import bar, label, table

_SPARKS = " ▁▂▃▄▅▆▇█"
_LEVELS = {"calm": ("", "bold"), "warm": ("^ ", "bold yellow"), "hot": ("! ", "bold red")}
_STATE_STYLES = {"live": "green", "closed": "dim", "unknown": "yellow"}
_NARROW = 60


def burn_line(snapshot: Snapshot, width: int) -> Text:
    mark, style = _LEVELS[snapshot.burn_level]
    line = Text.assemble(
        (f"{mark}Burn {tokens(snapshot.burn.short)}/10m", style), f" · {tokens(snapshot.burn.long)}/5h"
    )
    hottest = label(f" {snapshot.hottest}", style) if mark and snapshot.hottest else Text()
    room = width - line.cell_len - min(hottest.cell_len, 24) - 1
    if room >= 6 and (peak := max(snapshot.burn_series)):
        steps = (-(-8 * value // peak) for value in snapshot.burn_series[-room:])
        line.append(" " + "".join(_SPARKS[step] for step in steps).lstrip(), "cyan")
    line.append(hottest)
    line.truncate(width, overflow="ellipsis")
    return line


def quota_line(snapshot: Snapshot) -> list[Text]:
    """Nothing, unless the client has reported its limits."""
    if not (quota := snapshot.quota):
        return []
    limits = [
        f"{name} {limit.used_percentage:.0f}%, resets in {duration(limit.resets_at * 1000 - snapshot.at_ms)}"
        for name, limit in (("5h", quota.five_hour), ("7d", quota.seven_day))
        if limit
    ]
    return [
        Text.assemble("Quota ", " · ".join(limits), (f" (seen {duration(snapshot.at_ms - quota.at_ms)} ago)", "dim"))
    ]


def _context(row: Watched) -> str:
    return "~" * row.context_estimated + tokens(row.context_tokens)


def _next_turn(row: Watched) -> Text:
    if not row.context_tokens:
        return Text()
    return (
        Text(dollars(row.next_turn_usd))
        if row.cache_warm_until_ms
        else Text(f"cold {dollars(row.next_turn_usd)}", "blue")
    )


def sessions_table(rows: list[Watched], width: int, selected: str | None = None) -> Table:
    narrow = width < _NARROW
    lines: list[list[str | Text]] = []
    for row in rows:
        fullness = row.context_tokens / row.compacts_at_tokens
        colour = "red" if fullness >= 0.75 else "yellow" if fullness >= 0.5 else "green"
        gauge = bar(row.context_tokens / row.window_tokens, 5 if narrow else 10, colour, track=True)
        gauge.append(
            *((f" {tokens(row.window_tokens).replace('.0', '')}", "dim") if row.window_known else (" win?", "red"))
        )
        style = "reverse" if row.session_id == selected else "dim" if row.state == "closed" else ""
        state = {"live": "●", "closed": "○", "unknown": "?"}[row.state] if narrow else row.state
        lines.append(
            [
                label(f"{'>' if row.current else ' '}{row.name}", style),
                label(folder_name(row.project or ""), "dim"),
                Text.assemble((f"{_context(row):>5} ", colour), gauge),
                _next_turn(row),
                str(row.subagents or ""),
                f"{row.burn_share:.0%}" if row.burn.short else "",
                Text(state, _STATE_STYLES[row.state]),
            ]
        )
    headers = ["~ Session", "~Project", "Context", ">Next", ">Ag", ">Burn", "" if narrow else "State"]
    return table(headers, lines, width, drop=[1, 4, 5, 3], least_name=10)


def detail(row: Watched, now_ms: int) -> Text:
    window = f"{row.window_tokens:,}" if row.window_known else "unknown; set CLAUDE_CTX_WINDOW or run ctxtoll install"
    cache = f"warm for {duration(row.cache_warm_until_ms - now_ms)}" if row.cache_warm_until_ms else "cold"
    facts = {
        "Name": row.name,
        "Id": row.session_id,
        "Project": row.project,
        "Model": row.model,
        "State": ", ".join(filter(None, [row.state, row.status])),
        "Active": f"{duration(now_ms - row.last_ms)} ago" if row.last_ms else "no prompt yet",
        "Context": f"{'about ' * row.context_estimated}{row.context_tokens:,}; compacts at {row.compacts_at_tokens:,}",
        "Window": window,
        "Next": f"{dollars(row.next_turn_usd)}, {tokens(row.next_turn_input_equivalents)} input-equivalents; {cache}",
        "Burn": f"{tokens(row.burn.short)}/10m · {tokens(row.burn.long)}/5h",
        "Agents": f"{row.subagents} running",
    }
    return Text("\n").join(Text.assemble((f"{name:8}", "dim"), printable(fact)) for name, fact in facts.items() if fact)


def picture(snapshot: Snapshot, width: int, rows: list[Watched] | None = None, selected: str | None = None) -> Group:
    rows = snapshot.sessions if rows is None else rows
    body: RenderableType = (
        sessions_table(rows, width, selected) if rows else Text("No session is open or lately active.")
    )
    return Group(burn_line(snapshot, width), *quota_line(snapshot), body)
