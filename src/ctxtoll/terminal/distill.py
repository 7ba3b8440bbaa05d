"""A distillation as plain text, for the terminal and for the client's own screen.

It is laid out by hand: importing rich would add a fifth to the time that a large session takes.
"""

from ctxtoll.core.units import count, dollars, printable, tokens
from ctxtoll.distill.report import Distillation, Payoff

_DOING = {"basic": "basic rules", "deep": "deep rules", "images": "images only"}


def size(count: float) -> str:
    for suffix, unit in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if count >= 0.9995 * unit:
            return f"{count / unit:.{1 if count < 99.95 * unit else 0}f} {suffix}"
    return f"{count:.0f} B"


def distillation_text(report: Distillation) -> str:
    rows = [
        (kind.kind, kind.bytes_before, kind.bytes_after, kind.tokens_before, kind.tokens_after) for kind in report.kinds
    ]
    total = "total", report.bytes_before, report.bytes_after, report.tokens_before, report.tokens_after
    basis = "fitted to the session's usage" if report.calibrated else "with no usage to fit them to"
    lines = [
        f"{printable(report.source_title)}  ({_DOING[report.rules]})",
        "",
        f"{'':25}{'File':^20}{'Context tokens':>20}".rstrip(),
        _row("", "before", "after", "before", "after"),
        *(_numbers(*row) for row in rows if any(row[1:])),
        _numbers(*total),
        _row("change", "", _change(*total[1:3]), "", _change(*total[3:])),
        "",
        f"Tokens are estimates, {basis}.",
        *_payoff(report.payoff),
    ]
    if report.skipped_lines:
        lines.append(f"Left out {count(report.skipped_lines, 'broken line')}.")
    if report.mended_links:
        lines.append(f"Mended {count(report.mended_links, 'broken link')} between records.")
    if not report.session_id:
        return "\n".join([*lines, "", "Dry run: nothing was written."])
    return "\n".join(
        [
            *lines,
            "",
            f"Stashed {count(report.stashed, 'item')} for `ctxtoll recall`. The original is unchanged and backed up.",
            f"Index: {printable(report.index or '')}",
            f"New session: {printable(report.title or '')}",
            "",
            f"  {printable(report.resume or '')}",
        ]
    )


def _payoff(payoff: Payoff) -> list[str]:
    cache = "warm" if payoff.cache_is_warm else "cold"
    lines = [
        f"Next turn ({cache} cache): {dollars(payoff.next_usd_before)} before, {dollars(payoff.next_usd_after)} after.",
        f"Each later turn: {dollars(payoff.later_usd_before)} before, {dollars(payoff.later_usd_after)} after."
        " Input only, at list price.",
    ]
    if payoff.next_usd_before is None:
        lines = [f"No price for {printable(payoff.model) or 'this model'}, so no costs."]
    if payoff.turns is None:
        return [*lines, "The context is no smaller, so this saves nothing."]
    if payoff.turns == 0:
        return [*lines, "The cache rewrite pays off at once."]
    return [*lines, f"The cache rewrite pays off after {count(payoff.turns, 'turn')}; each tool round is one."]


def _numbers(kind: str, bytes_before: int, bytes_after: int, tokens_before: int, tokens_after: int) -> str:
    return _row(kind, size(bytes_before), size(bytes_after), tokens(tokens_before), tokens(tokens_after))


def _row(kind: str, *cells: str) -> str:
    return f"{kind:23}" + "".join(f"{cell:>{width}}" for cell, width in zip(cells, (10, 10, 13, 9), strict=True))


def _change(before: int, after: int) -> str:
    return f"{round(100 * (after - before) / (before or 1)):+}%"
