"""A recorded conversation, laid out to be run again: what each request added, and what could be taken away."""

from collections import deque

from msgspec import Struct

from ctxtoll.core import trace as t
from ctxtoll.core.prices import NEVER, PriceTable, Rates
from ctxtoll.core.trace import TO_THE_END, Charge, Item, Step
from ctxtoll.core.window import LARGE_WINDOW, STANDARD_WINDOW, compaction_tokens
from ctxtoll.distill.rules import first_whole_round
from ctxtoll.ingest.study import Conversation

# A context overshoots the client's threshold by at most about one result.
_OVERSHOOT_TOKENS = 25_000
_IMAGE_STUB_TOKENS = 25


class Lot(Struct, eq=False, gc=False):
    """Tokens that are removed together. `born` is the first step that carries them."""

    born: int
    tokens: int
    removable: float
    # What the filter would take before it entered the context.
    filterable: float = 0


class Terms(Struct, gc=False):
    """What a request pays. `cache_seconds` is 0 where caching is off."""

    model: str
    fast: bool
    cache_seconds: int
    rates: Rates
    long_rates: Rates
    long_above_tokens: int


class Leg(Struct, gc=False):
    """One request. `grown` ignores a recorded compaction, and `cleared` is what the client dropped without one."""

    terms: Terms
    paid: bool
    idle_seconds: float
    # A new model, or a restarted client, finds nothing in the cache.
    voided: bool
    starts_turn: bool
    grown: int
    filterable: float
    output_tokens: int
    boundary: str
    recorded_tokens: int
    # The lots that the rules first allow to be removed at this request.
    ripening: list[Lot]
    needs: list[Lot]
    cleared: list[Lot]


class Course(Struct, gc=False):
    legs: list[Leg]
    is_main: bool
    floor_tokens: int
    prefix_tokens: int
    # The context at which the client must compact, whatever its settings.
    limit_tokens: int
    # The results of Read, oldest first.
    files: list[Lot]


def lay_out(conversation: Conversation, prices: PriceTable, model: str | None) -> Course:
    """With a `model`, every request is priced as that one's."""
    trace = conversation.trace
    legs = _legs(conversation, prices, model)
    course = Course(legs, not trace.agent_id, 0, trace.prefix_tokens, _limit(trace.steps, prices, model), [])
    course.floor_tokens = sum(item.tokens for item in trace.steps[0].before if item.cause == t.FLOOR)
    rounds: list[tuple[bool, float]] = []
    waiting: deque[list[Lot]] = deque()
    previous: Step | None = None
    for index, (step, leg) in enumerate(zip(trace.steps, legs, strict=True)):
        items = previous.reply + step.before if previous else step.before
        if step.boundary and previous:
            # What follows a boundary stands for what the context held already.
            items = [item for item in items if item.until == index]
        round_tokens, round_lots, has_rider = 0, [], False
        for item in items:
            leg.grown += item.tokens
            cause = item.cause
            lot = _lot(item, index, legs, course)
            if cause == t.ATTACHMENT and item.tool not in t.ROUTINE_REMINDERS:
                has_rider = has_rider or item.tool != t.NOTICES
            elif lot and cause == t.THINKING:
                leg.ripening.append(lot)
            elif lot:
                round_lots.append(lot)
            if cause == t.CALL or cause == t.RESULT:
                round_tokens += item.tokens
        # Autopilot leaves a round whole if something that matters is attached to it.
        waiting.append([] if has_rider else round_lots)
        rounds.append((bool(previous and previous.starts_turn), round_tokens))
        for _ in range(len(waiting) - len(rounds) + first_whole_round(rounds)):
            leg.ripening += waiting.popleft()
        previous = step
    return course


def _lot(item: Item, born: int, legs: list[Leg], course: Course) -> Lot | None:
    """Enter an item wherever it matters later. Returns it as a lot if the rules can shrink it."""
    cause, tokens = item.cause, item.tokens
    removable = tokens * item.removable
    if cause == t.THINKING or (cause == t.ATTACHMENT and item.tool in t.ROUTINE_REMINDERS):
        removable = tokens
    elif cause == t.IMAGE:
        removable = tokens - _IMAGE_STUB_TOKENS
    is_cleared = item.until != TO_THE_END and not legs[item.until].boundary
    if not (removable or is_cleared or item.needed_at):
        return None
    lot = Lot(born, tokens, removable)
    if is_cleared:
        legs[item.until].cleared.append(lot)
    if item.filterable:
        lot.filterable = tokens * item.filterable
        legs[born].filterable += lot.filterable
    for index in item.needed_at:
        if born <= index < (item.until if is_cleared else len(legs)):
            legs[index].needs.append(lot)
    if cause == t.RESULT and item.tool == t.READ_TOOL:
        course.files.append(lot)
    return lot if removable else None


def _limit(steps: list[Step], prices: PriceTable, model: str | None) -> int:
    price = prices.find(model or steps[-1].model)
    window = (price and price.window_tokens) or STANDARD_WINDOW
    outgrew = max(step.context_tokens for step in steps) > compaction_tokens(window) + _OVERSHOOT_TOKENS
    window = max(window, LARGE_WINDOW) if outgrew and not model else window
    return compaction_tokens(window, settings={"autoCompactWindow": window})


def _cache_seconds(charge: Charge, otherwise: int) -> int:
    if charge.write:
        return 3600 if charge.write_1h else 300
    return (otherwise or 300) if charge.read else 0


def _legs(conversation: Conversation, prices: PriceTable, model: str | None) -> list[Leg]:
    known: dict[tuple[str, int, int, int, bool], Terms] = {}
    legs: list[Leg] = []
    # A step that another session paid for is run on the terms of the nearest one that this session did.
    charge = next(charge for charge in conversation.charges if charge)
    seconds, last_ms, terms = 0, 0, None
    for step, own in zip(conversation.trace.steps, conversation.charges, strict=True):
        charge = own or charge
        seconds = _cache_seconds(charge, seconds)
        name = model or charge.model
        price = prices.find(name)
        assert price, "Sessions with an unpriced model are left out before this."
        key = name, charge.fast, charge.us_only, seconds, charge.at_ms < price.tier_until_ms
        if key not in known:
            fast, us_only = bool(charge.fast), bool(charge.us_only)
            rates = price.rates(fast, us_only), price.rates(fast, us_only, long=True)
            known[key] = Terms(name, fast, seconds, *rates, price.tier_above_tokens if key[4] else NEVER)
        earlier, terms = terms or known[key], known[key]
        voided = step.reloaded or terms.model != earlier.model or terms.fast != earlier.fast
        at_ms = step.at_ms or last_ms
        output = own.output if own else 0
        idle_seconds = (at_ms - last_ms) / 1000
        recorded = step.boundary if legs else "", step.context_tokens
        legs.append(Leg(terms, bool(own), idle_seconds, voided, step.starts_turn, 0, 0, output, *recorded, [], [], []))
        last_ms = at_ms
    return legs
