"""The replay as a table of policies, and the steps to adopt the best."""

from rich.console import RenderableType
from rich.text import Text

from ctxtoll.core.units import count, dollars, tokens
from ctxtoll.reports.replay.plans import BEST, DEFAULT, FORESIGHT
from ctxtoll.reports.replay.report import PolicyCost, Replay
from ctxtoll.terminal.console import bar, heading, label, make_console, show, table


def draw_replay(report: Replay) -> None:
    console = make_console()
    priced_as = f", priced as {report.model}" if report.model else ""
    parts: list[RenderableType] = [heading("Replay", count(report.sessions, "session") + priced_as)]
    if not report.sessions:
        show(*parts, Text("No session in this selection can be replayed."), console=console)
        return
    greatest = max(policy.saving for policy in report.policies) or 1
    lines = [_line(policy, greatest) for policy in report.policies]
    lines.insert(-2, [])
    headers = ["Policy", ">Cost", ">Saves", "", ">Worst", "Worst session", ">Moved", ">Recalls"]
    parts += [table(headers, lines, console.width, drop=[7, 6, 3, 5, 1]), Text()]
    parts.append(heading("Best for you", "" if report.best else "the client as it ships"))
    for step in report.best:
        parts += [
            Text.assemble(f"  {step.title}", (f" ({step.catch})" if step.catch else "", "dim")),
            Text(f"    {step.command}", "cyan"),
        ]
    if report.recorded_usd:
        error = report.simulated_usd / report.recorded_usd - 1
        check = f"With no policy the model gives {dollars(report.simulated_usd)}"
        parts += [Text(), Text(f"{check} for a recorded {dollars(report.recorded_usd)} ({error:+.1%}).", "dim")]
    notes = "Savings are net of rewrites, summaries and recalls. foresight is a bound.", report.caveat
    show(*parts, *(Text(note, "dim") for note in notes), console=console)


def _line(policy: PolicyCost, greatest: float) -> list[Text]:
    style = {BEST: "bold", FORESIGHT: "dim"}.get(policy.name, "")

    def percent(saving: float) -> Text:
        return label("" if policy.name == DEFAULT else f"{round(saving, 3) + 0.0:.1%}", "red" if saving < 0 else style)

    worst = policy.worst
    return [
        label(policy.name, style),
        label(dollars(policy.cost_usd), style),
        percent(policy.saving),
        bar(policy.saving / greatest, 8, "dim" if policy.name == FORESIGHT else "green"),
        percent(worst.saving if worst else 0),
        label(worst.name[:16] if worst and worst.saving < 0 else "", "dim"),
        label(tokens(policy.moved_tokens), style),
        label(f"{policy.recalls:,}", style),
    ]
