"""Every policy priced on the user's own sessions, and the combination to recommend."""

from collections.abc import Callable, Sequence
from itertools import product
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from ctxtoll.core.errors import CtxtollError
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query
from ctxtoll.reports.replay.plans import (
    AUTOPILOT,
    BEST,
    DEFAULT,
    FORESIGHT,
    LEVERS,
    Outcome,
    Plan,
    combined,
    worthwhile,
)
from ctxtoll.reports.replay.sessions import run_plans
from ctxtoll.reports.why.causes import select_sessions
from ctxtoll.store.sessions import load_session, name_of

CAVEAT = "This is a replay, not a measurement: it cannot judge whether answers would have been as good."

_cost_of: Callable[[Outcome], float] = attrgetter("cost_usd")


class Worst(Struct, frozen=True):
    """The session on which a policy does worst. A negative saving is a loss."""

    session_id: str
    name: str
    saving: float


class PolicyCost(Struct, frozen=True):
    """`saving` is a fraction of the default's cost. `moved_tokens` sums the contexts of the sessions' own requests."""

    name: str
    cost_usd: float
    saving: float
    worst: Worst | None
    moved_tokens: int
    summaries: int
    distillations: int
    recalls: int


class Step(Struct, frozen=True):
    name: str
    title: str
    command: str
    catch: str


class LeftOut(Struct, frozen=True):
    session_id: str
    name: str
    reason: str


class Replay(Struct, frozen=True):
    """Both totals are of the replayed sessions at their recorded models. The policies are priced as `model`.

    The `estimated` sessions were traced, but their transcripts were deleted before anything measured their text.
    """

    caveat: str
    model: str | None
    sessions: int
    recorded_usd: float
    simulated_usd: float
    policies: list[PolicyCost]
    best: list[Step]
    estimated: list[str]
    left_out: list[LeftOut]


def replay(history: History, query: Query, session: str | None = None, model: str | None = None) -> Replay:
    if model is not None and not history.prices.find(model):
        hint = "Give a full id such as claude-sonnet-5-6, or add this one under [prices] in config.toml."
        raise CtxtollError(f"There is no price for the model {model!r}.", hint)
    selection = select_sessions(history, query, session)[0]
    plans = [Plan(as_recorded=True), Plan(), *(lever.plan for lever in LEVERS.values())]
    tried = run_plans(history, selection, "levers", plans, model)
    replayed = {key: one for key, one in tried.items() if one.outcomes}
    # Each of these lists has an outcome for each replayed session.
    recorded, default, *alone = ([one.outcomes[at] for one in replayed.values()] for at in range(len(plans)))
    singles = dict(zip(LEVERS, alone, strict=True))

    candidates = _candidates(worthwhile({name: _total_usd(singles[name]) for name in LEVERS}, _total_usd(default)))
    plans = [combined(names, Plan()) for names in candidates]
    plans += [replace(plan, distilling=FORESIGHT) for plan in (plans[0], plans[-1])]
    again = run_plans(history, selection, "combinations", plans, model)
    # A live session may have been damaged between the two runs.
    rows = [again[key].outcomes or [one.outcomes[1]] * len(plans) for key, one in replayed.items()]
    together = [[row[at] for row in rows] for at in range(len(plans))]
    choices = (
        {(name,): singles[name] for name in LEVERS} | dict(zip(candidates, together, strict=False)) | {(): default}
    )
    best = min(choices, key=lambda names: (round(_total_usd(choices[names]), 6), len(names)))
    foresight = [min(row, key=_cost_of) for row in zip(*together, default, *alone, strict=True)]

    policies = {DEFAULT: default, **singles, BEST: choices[best], FORESIGHT: foresight}
    return Replay(
        CAVEAT,
        model,
        len(replayed),
        round(sum(one.recorded_usd for one in replayed.values()), 9),
        round(_total_usd(recorded), 9),
        [_policy_cost(history, name, outcomes, default, list(replayed)) for name, outcomes in policies.items()],
        [Step(name, LEVERS[name].title, LEVERS[name].command, LEVERS[name].catch) for name in best],
        [key for key, one in replayed.items() if one.estimated],
        [LeftOut(key, _name(history, key), one.left_out) for key, one in tried.items() if one.left_out],
    )


def _candidates(chosen: dict[str, str]) -> list[tuple[str, ...]]:
    """Compacting, splitting and distilling remove the same tokens, so they are tried with and without each other."""
    always = tuple(chosen[family] for family in ("floor", "cache", "filter") if family in chosen)
    bounds = [(), *((chosen[family],) for family in ("compact", "split") if family in chosen)]
    distilling = [(), (chosen[AUTOPILOT],)] if AUTOPILOT in chosen else [()]
    return [bound + distil + always for bound, distil in product(bounds, distilling)]


def _total_usd(outcomes: Sequence[Outcome]) -> float:
    return sum(map(_cost_of, outcomes))


def _name(history: History, session_id: str) -> str:
    return name_of(load_session(history.ledger, session_id))


def _saving(cost_usd: float, default_usd: float) -> float:
    return 1 - cost_usd / default_usd if default_usd else 0


def _rounded(saving: float) -> float:
    return round(saving, 6) + 0.0  # The sum turns a negative zero into a plain one.


def _policy_cost(
    history: History, name: str, outcomes: list[Outcome], default: list[Outcome], session_ids: list[str]
) -> PolicyCost:
    total, worst = Outcome(), None
    for outcome in outcomes:
        total.add(outcome)
    if outcomes:
        savings = map(_saving, map(_cost_of, outcomes), map(_cost_of, default))
        least, key = min(zip(savings, session_ids, strict=True))
        worst = Worst(key, _name(history, key), _rounded(least))
    saving = _rounded(_saving(total.cost_usd, _total_usd(default)))
    counts = round(total.carried_tokens), total.summaries, total.distillations, total.recalls
    return PolicyCost(name, round(total.cost_usd, 9), saving, worst, *counts)
