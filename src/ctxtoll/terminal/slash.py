"""`/burn` and `/toll` as plain text, narrow enough for an editor's side panel."""

import io

from rich.console import Console

from ctxtoll.core.units import count, dollars, duration, printable, tokens
from ctxtoll.live.watch import Snapshot
from ctxtoll.reports.toll import Toll
from ctxtoll.terminal.console import show
from ctxtoll.terminal.guard import state_text
from ctxtoll.terminal.watch import picture, quota_line

_WIDTH = 76


def burn_text(snapshot: Snapshot) -> str:
    text = io.StringIO()
    console = Console(file=text, width=_WIDTH, color_system=None, markup=False, emoji=False, legacy_windows=False)
    show(picture(snapshot, _WIDTH), "Burn is in input-equivalents; dollars are at list price.", console=console)
    return text.getvalue().rstrip()


def toll_text(toll: Toll | None) -> str:
    if not toll:
        return "This session has made no request yet, so it has cost nothing."
    row, spent, now_ms = toll.session, toll.spent, toll.machine.at_ms
    cache = f"warm for {duration(row.cache_warm_until_ms - now_ms)}" if row.cache_warm_until_ms else "cold"
    shares = {"cache reads": spent.cache_read_usd, "cache writes": spent.cache_write_usd, "output": spent.output_usd}
    facts = {
        "Context": f"{'about ' * row.context_estimated}{tokens(row.context_tokens)}"
        + f"; the client compacts at {tokens(row.compacts_at_tokens)}" * row.window_known,
        "Next turn": f"{dollars(row.next_turn_usd)} ({tokens(row.next_turn_input_equivalents)} input-equivalents); "
        f"the cache is {cache}",
        "Spent": f"{dollars(spent.cost_usd)} at list price in {count(spent.requests, 'request')}"
        + f", {spent.unpriced_requests:,} of them unpriced" * bool(spent.unpriced_requests),
        "Of that": spent.priced_usd
        and ", ".join(f"{part} {usd / spent.priced_usd:.0%}" for part, usd in shares.items()),
        "Subagents": toll.by_agents.requests and f"{dollars(toll.by_agents.cost_usd)} so far; {row.subagents} running",
        "Burn": f"{tokens(row.burn.short)}/10m, {row.burn_share:.0%} of this machine's",
        "Droppable": toll.droppable_tokens and tokens(toll.droppable_tokens),
        "Guard": toll.guard and state_text(toll.guard, now_ms).plain,
    }
    lines = [printable(" · ".join(filter(None, [row.name, row.model])))]
    lines += [f"{name:11}{fact}" for name, fact in facts.items() if fact]
    return "\n".join([*lines, *(line.plain for line in quota_line(toll.machine)), *toll.budget_warnings])
