"""The first screen."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from ctxtoll.core.units import count, dollars, folder_name, printable
from ctxtoll.reports.hidden import HiddenSummary
from ctxtoll.reports.overview import Overview
from ctxtoll.reports.replay.advice import Action
from ctxtoll.terminal.console import bar, heading, label, make_console, show, table
from ctxtoll.terminal.usage import cost_text
from ctxtoll.terminal.watch import burn_line, quota_line, sessions_table

_MEANINGS = {
    "cache reads": "the conversation, sent again",
    "cache writes": "new text, and cold starts",
    "output": "replies and thinking",
    "other": "uncached input, web searches",
}
_RUNNING_ROWS = 4


def draw_overview(report: Overview) -> None:
    console = make_console()
    width = console.width - 2
    parts: list[RenderableType] = []

    def section(title: str, detail: str, *bodies: RenderableType) -> None:
        parts.extend([heading(title, detail), *(Padding.indent(body, 2) for body in bodies), ""])

    periods: list[list[str | Text]] = [
        [period.name, label(cost_text(period), "bold"), label(count(period.requests, "request"), "dim")]
        for period in report.periods
    ]
    section(
        "Spent",
        "at list price: an index, not your bill",
        table(["", ">", ">"], periods, width, drop=[2]),
        *_warnings(report),
    )

    if total := sum(part.cost_usd for part in report.split):
        split: list[list[str | Text]] = [
            [part.name, dollars(part.cost_usd), f"{share:.0%}", bar(share, 16), label(_MEANINGS[part.name], "dim")]
            for part in report.split
            if (share := part.cost_usd / total) >= 0.005
        ]
        section(
            "On what",
            report.focus.lower(),
            table(["", ">", ">", "", ""], split, width, drop=[4, 3]),
            _hidden(report.hidden),
        )
    if report.dearest:
        dearest: list[list[str | Text]] = [
            [row.name, label(row.key[:8], "dim"), folder_name(row.project or ""), cost_text(row)]
            for row in report.dearest
        ]
        section(
            "Dearest sessions", "more: ctxtoll usage session", table(["~", "", "~", ">"], dearest, width, drop=[1, 2])
        )

    running = [row for row in report.now.sessions if row.state != "closed"]
    now: list[RenderableType] = [burn_line(report.now, width)] if report.now.burn.long else []
    now += quota_line(report.now)
    now.append(sessions_table(running[:_RUNNING_ROWS], width) if running else Text("No session is open."))
    hidden = f"and {len(running) - _RUNNING_ROWS} more" if len(running) > _RUNNING_ROWS else "live"
    section("Running now", f"{hidden}: ctxtoll watch", *now)

    advice = report.advice
    if advice.replayed_sessions < advice.sessions:
        basis = f"estimated from {advice.replayed_sessions:,} of {count(advice.sessions, 'session')}"
    else:
        basis = "as replayed for the same days"
    if advice.actions:
        section("Do first", f"each alone, {basis}: ctxtoll replay", *map(_action, advice.actions))
    elif advice.sessions and not advice.replayed_sessions:
        section("Do first", "", Text("No session could be replayed quickly. Run: ctxtoll replay"))
    show(*parts[:-1], console=console)


def _action(action: Action) -> Group:
    amount, catch = f"{dollars(action.saving_usd):>8}", f" ({action.catch})" if action.catch else ""
    title = Text.assemble((amount, "bold green"), f"  {action.title}", (catch, "dim"))
    return Group(title, Padding.indent(Text(action.command, "cyan"), 10))


def _hidden(hidden: HiddenSummary) -> Text:
    if hidden.hidden_usd is None:
        return Text("Requests in no transcript were not measured: ctxtoll hidden", "dim")
    amount = "at least " * bool(hidden.unknown_sessions) + dollars(hidden.hidden_usd)
    return Text.assemble(f"and {amount} more on requests in no transcript", (": ctxtoll hidden", "dim"))


def _warnings(report: Overview) -> list[Text]:
    back = [f"{source} was switched off and is back: ctxtoll hidden verify" for source in report.hidden.came_back]
    return [Text(printable(warning), "yellow") for warning in [*report.budget_warnings, *back]]
