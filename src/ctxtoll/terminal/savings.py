"""The savings report as a table."""

from collections.abc import Iterator

from rich.text import Text

from ctxtoll.core.units import count, dollars, printable, tokens
from ctxtoll.reports.savings import Row, Savings
from ctxtoll.terminal.console import heading, label, make_console, show, table

_HEADERS = ["~", ">Times", ">Removed", ">× requests", ">Saved", ">Rewrites", ">Recalls", ">Net"]
_NAMES = {"floor": "floor fixes", "hidden": "hidden sources off", "guard": "guard trips", "total": "Total"}
_RULES_SHOWN = 8


def _line(name: str, row: Row, style: str = "") -> list[Text]:
    counts = ["?" if size is None else tokens(size) for size in (row.removed_tokens, row.avoided_tokens)]
    charges = [dollars(amount) if amount else "" for amount in (row.rewrite_usd, row.recall_usd)]
    cells = [label(text, style) for text in (name, f"{row.events:,}", *counts, dollars(row.gross_usd), *charges)]
    return [*cells, label(_net(row.net_usd), f"{style} red" if (row.net_usd or 0) < 0 else style)]


def _net(amount: float | None) -> str:
    """Even a loss too small to round to a cent keeps its sign."""
    return f"-{dollars(-amount)}" if amount and amount < 0 else dollars(amount)


def draw_savings(report: Savings) -> None:
    console = make_console()
    if not report.rows:
        text = "ctxtoll has removed nothing in this selection. `ctxtoll replay` shows what it could save you."
        return show(Text(text), console=console)
    lines = []
    for row in report.rows:
        lines.append(_line(_NAMES.get(row.key, row.key), row))
        if row.key == "filter":
            largest = sorted(report.rules, key=lambda rule: -abs(rule.net_usd or 0))[:_RULES_SHOWN]
            lines += [_line(f"  {rule.key}", rule, "dim") for rule in report.rules if rule in largest]
    lines += [[], _line(_NAMES["total"], report.totals, "bold")]
    unknown = " ? cannot be known and is not in the total." if any(row.net_usd is None for row in report.rows) else ""
    return show(
        heading("Savings", "on the requests that followed"),
        table(_HEADERS, lines, console.width, drop=[3, 2, 1, 4]),
        *_remarks(report),
        Text(f"Removed tokens are estimates. Requests and cache hits are as recorded, at list price.{unknown}", "dim"),
        console=console,
    )


def _remarks(report: Savings) -> Iterator[Text]:
    if report.share is not None and (net := report.totals.net_usd):
        verb, relation = ("Saved", "of") if net > 0 else ("Lost", "on top of")
        without = dollars((report.cost_usd or 0) + net)
        yield Text(f"{verb} {dollars(abs(net))}, {abs(report.share):.1%} {relation} the {without} it would have cost.")
    for rule in report.rules:
        if rule.key in report.often_recalled:
            fact = f"What the rule {printable(rule.key)} cuts keeps being recalled: {rule.recalls} times"
            advice = "Give it `keep` patterns or `leave_alone` in filter.toml."
            yield Text(f"{fact} for {count(rule.events, 'output')}. {advice}", "yellow")
