"""Draws the holdout trial."""

from rich.text import Text

from ctxtoll.core.units import count
from ctxtoll.reports.holdout import LEAST_SESSIONS, Estimate, Holdout
from ctxtoll.terminal.console import heading, make_console, show, table

_NAMES = {
    "cost_usd_per_request": "Cents per request",
    "recalls_per_100_calls": "Recalls per 100 calls",
    "repeated_reads_per_100_calls": "Repeated reads per 100",
    "failures_per_100_calls": "Failed calls per 100",
}


def draw_holdout(report: Holdout) -> None:
    rows: list[list[str | Text]] = []
    for row in report.rows:
        scale = 100 if "usd" in row.key else 1
        cells = [(row.autopilot, ""), (row.holdout, ""), (row.difference, "+")]
        rows.append([_NAMES[row.key], *(f"{each.value * scale:{sign}.1f}" if each else "–" for each, sign in cells)])
        if any(intervals := [_interval(each, scale, sign) for each, sign in cells]):
            rows.append(["", *(Text(interval, "dim") for interval in intervals)])
    sessions = f"{count(report.autopilot_sessions, 'session')} with it, {report.holdout_sessions:,} left alone"
    if min(report.autopilot_sessions, report.holdout_sessions) < LEAST_SESSIONS:
        remark = f"Too few sessions to tell: an interval takes {LEAST_SESSIONS} in each group."
    else:
        remark = "Measured, at list price, with 95% intervals. A difference whose interval includes 0 may be chance."
    grid = table(["", ">Autopilot", ">Left alone", ">Difference"], rows, make_console().width, drop=[2])
    show(heading("Autopilot's holdout trial", sessions), "", grid, "", Text(remark, "dim"))


def _interval(estimate: Estimate | None, scale: int, sign: str) -> str:
    if not estimate or estimate.low is None or estimate.high is None:
        return ""
    return f"{estimate.low * scale:{sign}.1f} to {estimate.high * scale:{sign}.1f}"
