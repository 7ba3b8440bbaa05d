"""Giving one session's dollars to causes.

A token pays the read price on every request that carries it. What a request pays beyond that, for writing to the
cache, belongs to its new tokens, and for the old ones that it wrote again, to a rebuild.
"""

from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from ctxtoll.core import trace as t
from ctxtoll.core.prices import WEB_SEARCH_USD, PriceTable, Rates
from ctxtoll.core.trace import Charge, Item, Step, Trace
from ctxtoll.files.build import build_id
from ctxtoll.ingest.study import Conversation, Evidence, Study
from ctxtoll.ingest.traces import Method

if TYPE_CHECKING:
    from ctxtoll.sources.tracer import Tracer

REBUILD = "cache rebuilds"
IDLE, MODEL_SWITCH, COMPACTION = "idle", "model switch", "compaction"
RESTART, UNCACHED, UNKNOWN = "client restart", "caching off", "unknown"
SEARCHES = "web searches"
ADVISOR = "advisor"
UNTRACED = "transcript gone"
MAIN = "main conversation"

# A request's last few tokens lie past its cache mark, so the next one always writes them.
_TAIL_TOKENS = 20
_FREE = Rates(0, 0, 0, 0, 0)


class Share(Struct, array_like=True, gc=False):
    """What one thing cost in one kind of conversation. `tokens` entered the context; `uses` counts calls."""

    cause: str
    tool: str
    subject: str
    agent: str
    cost_usd: float = 0
    tokens: int = 0
    uses: int = 0


class Conduct(Struct, array_like=True, gc=False):
    """How a session went. Tool calls include subagents'; the rest is of the main conversation."""

    requests: int = 0
    starting_tokens: int = 0
    peak_tokens: int = 0
    carried_tokens: int = 0
    grown_tokens: int = 0
    growth_requests: int = 0
    tool_calls: int = 0
    failed_calls: int = 0
    repeated_reads: int = 0


class Account(Struct, array_like=True, gc=False):
    shares: list[Share]
    conduct: Conduct


class Tariff(dict[tuple[str, int, int, int], Rates]):
    """Rates by model, fast, US only and long. A model with no price adds nothing, as in `usage`."""

    def __init__(self, prices: PriceTable) -> None:
        self.prices = prices

    def __missing__(self, key: tuple[str, int, int, int]) -> Rates:
        price = self.prices.find(key[0])
        return self.setdefault(key, price.rates(*map(bool, key[1:])) if price else _FREE)

    def tokens_usd(self, charge: Charge) -> float:
        rates = self[charge.model, charge.fast, charge.us_only, charge.long]
        return sum(rates.split(charge.input, charge.output, charge.write, charge.write_1h, charge.read))

    def searches_usd(self, charge: Charge) -> float:
        return charge.searches * WEB_SEARCH_USD if self.prices.find(charge.model) else 0


def tracing() -> Method:
    return Method(build_id(), _new_tracer)


def _new_tracer(trace: Trace) -> "Tracer":
    from ctxtoll.filter.shell import program_of  # Often nothing is new.
    from ctxtoll.sources.tracer import Tracer

    return Tracer(trace, program_of)


def accounts(prices: PriceTable) -> Study[Account]:
    return Study("why", Account, partial(account_for, Tariff(prices)), tracing())


def is_advisor(charge: Charge) -> bool:
    return "/advisor/" in charge.key


def agent_label(trace: Trace) -> str:
    return (trace.agent_type or "subagent") if trace.agent_id else MAIN


class Shares(dict[tuple[str, str, str], Share]):
    def __init__(self, agent: str) -> None:
        self.agent = agent

    def __missing__(self, key: tuple[str, str, str]) -> Share:
        return self.setdefault(key, Share(*key, self.agent))


def account_for(tariff: Tariff, evidence: Evidence) -> Account:
    by_agent: dict[str, Shares] = {}
    conduct = Conduct()
    for conversation in evidence.conversations:
        agent = agent_label(conversation.trace)
        attribute(tariff, conversation, by_agent.setdefault(agent, Shares(agent)))
        _observe(conversation, conduct)
    for charge in evidence.untraced:
        cause = ADVISOR if is_advisor(charge) else UNTRACED
        share = by_agent.setdefault(cause, Shares(cause))[cause, "", ""]
        share.cost_usd += tariff.tokens_usd(charge) + tariff.searches_usd(charge)
    shares = [share for shares in by_agent.values() for share in shares.values() if share.cost_usd or share.tokens]
    return Account(shares, conduct)


def rebuild_reason(conversation: Conversation, index: int) -> str:
    """Why a request did not find the one before it in the cache."""
    steps, charges = conversation.trace.steps, conversation.charges
    step, previous, charge, earlier = steps[index], steps[index - 1], charges[index], charges[index - 1]
    if charge and not (charge.write or charge.read):
        return UNCACHED
    if step.model != previous.model or (charge and earlier and charge.fast != earlier.fast):
        return MODEL_SWITCH
    writer = earlier if earlier and earlier.write else charge
    if step.at_ms - previous.at_ms > (3_600_000 if writer and writer.write_1h else 300_000):
        return IDLE
    if step.boundary:
        return t.DISTILLATION if step.boundary == t.DISTILLATION else COMPACTION
    return RESTART if step.reloaded else UNKNOWN


def attribute(tariff: Tariff, conversation: Conversation, shares: Shares) -> None:
    """Goes backwards, so that the price of carrying a token from here to the end is at hand."""
    steps, charges = conversation.trace.steps, conversation.charges
    to_end = [0.0] * (len(steps) + 1)
    next_entry = 0.0
    for index in range(len(steps) - 1, -1, -1):
        step, charge = steps[index], charges[index]
        carry = premium = output_usd = 0.0
        if charge:
            rates = tariff[charge.model, charge.fast, charge.us_only, charge.long]
            fresh_usd, output_usd, write_usd, _ = rates.split(
                charge.input, charge.output, charge.write, charge.write_1h, 0
            )
            uncached = charge.input + charge.write
            # A request of several iterations carries its context several times.
            passes = (uncached + charge.read) / step.context_tokens
            carry = rates.read * passes
            extra_usd = fresh_usd + write_usd - uncached * rates.read
            new = step.new_tokens
            if index and uncached > new * passes + _TAIL_TOKENS * bool(new):
                rebuild = shares[REBUILD, rebuild_reason(conversation, index), ""]
                rebuild_usd = extra_usd * (1 - new * passes / uncached)
                rebuild.cost_usd += rebuild_usd
                rebuild.tokens += uncached - new
                extra_usd -= rebuild_usd
            premium = extra_usd / new if new else 0
            if charge.searches:
                shares[SEARCHES, "", ""].cost_usd += tariff.searches_usd(charge)
        carried = to_end[index] = to_end[index + 1] + carry

        per_output_token = _per_output_token(step, output_usd, shares) if output_usd else 0
        for item in step.reply:
            share = shares[item.cause, item.tool, item.subject]
            share.cost_usd += item.tokens * (per_output_token + next_entry - to_end[item.until])
            if charge:
                share.tokens += item.tokens
                share.uses += item.cause == t.CALL
        # After a boundary only the summary is new. The rest was in the context before, and is being rebuilt.
        replaced = bool(step.boundary and index)
        next_entry = carried if replaced else carried + premium
        for item in step.before:
            share = shares[item.cause, item.tool, item.subject]
            is_new = not replaced or _is_summary(item, index)
            share.cost_usd += item.tokens * (carried + premium * is_new - to_end[item.until])
            if charge and (is_new or item.until == index):
                share.tokens += item.tokens
                share.uses += item.tool == t.SLASH_COMMAND


def _is_summary(item: Item, index: int) -> bool:
    return item.cause == t.SUMMARY and item.until != index


def _per_output_token(step: Step, output_usd: float, shares: Shares) -> float:
    """What each token of the reply cost to write. Output far beyond the recorded blocks is thinking, or unexplained."""
    recorded = 0
    for item in step.reply:
        recorded += item.tokens
    if step.output_tokens > 2 * recorded or not recorded:
        cause = t.THINKING if any(item.cause == t.THINKING for item in step.reply) else t.UNEXPLAINED
        rate = output_usd / max(step.output_tokens, 1)
        shares[cause, "", ""].cost_usd += output_usd - rate * recorded
        return rate
    return output_usd / recorded


def _observe(conversation: Conversation, conduct: Conduct) -> None:
    files_read = set()
    is_main = not conversation.trace.agent_id
    for index, (step, charge) in enumerate(zip(conversation.trace.steps, conversation.charges, strict=True)):
        for item in step.reply:
            if item.cause == t.CALL and charge:
                conduct.tool_calls += 1
                conduct.failed_calls += item.failed
                conduct.repeated_reads += item.tool == t.READ_TOOL and item.subject in files_read
            if item.tool == t.READ_TOOL:
                files_read.add(item.subject)
        if is_main and charge:
            conduct.requests += 1
            conduct.carried_tokens += step.context_tokens
            conduct.peak_tokens = max(conduct.peak_tokens, step.context_tokens)
            if not index:
                conduct.starting_tokens = step.context_tokens
            elif not step.boundary:
                conduct.grown_tokens += step.new_tokens
                conduct.growth_requests += 1
