"""Every policy priced on the user's own sessions, and the combination to recommend."""

from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from ctxtoll.core.errors import CtxtollError
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query
from ctxtoll.reports.replay.plans import AUTOPILOT, BEST, DEFAULT, FORESIGHT, LEVERS, Outcome, Plan, combined
from ctxtoll.reports.replay.sessions import Replayed, run_plans
from ctxtoll.reports.why.causes import select_sessions
from ctxtoll.store.sessions import load_sessions, name_of
from ctxtoll.store.spend import Selection

CAVEAT = "This is a replay, not a measurement: it cannot judge whether answers would have been as good."
# A lever that saves less than this share is not worth adopting.
_WORTHWHILE = 0.002

Outcomes = dict[str, Outcome]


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


class LeftOut(Struct, frozen=True):
    session_id: str
    name: str
    reason: str


class Replay(Struct, frozen=True):
    """Both totals are of the replayed sessions at their recorded models. The policies are priced as `model`."""

    caveat: str
    model: str | None
    sessions: int
    recorded_usd: float
    simulated_usd: float
    policies: list[PolicyCost]
    best: list[Step]
    left_out: list[LeftOut]


def total_usd(outcomes: Outcomes) -> float:
    return sum(outcome.cost_usd for outcome in outcomes.values())


def _by_plan(replayed: dict[str, Replayed], plans: int) -> list[Outcomes]:
    return [{key: one.outcomes[at] for key, one in replayed.items() if one.outcomes} for at in range(plans)]


def run_levers(
    history: History, selection: Selection, model: str | None = None
) -> tuple[dict[str, Replayed], Outcomes, dict[str, Outcomes]]:
    """Each session's result, their outcomes as recorded, and those under the default and under each lever alone."""
    plans = [Plan(as_recorded=True), Plan(), *(lever.plan for lever in LEVERS.values())]
    replayed = run_plans(history, selection, "levers at another model" if model else "levers", plans, model)
    recorded, *others = _by_plan(replayed, len(plans))
    return replayed, recorded, dict(zip([DEFAULT, *LEVERS], others, strict=True))


def worthwhile(singles: dict[str, Outcomes]) -> dict[str, str]:
    """The lever that saves most in each family where one saves at all, by family, the greatest saving first."""
    bar_usd = total_usd(singles[DEFAULT]) * (1 - _WORTHWHILE)
    chosen: dict[str, str] = {}
    for name in sorted(LEVERS, key=lambda name: total_usd(singles[name])):
        if total_usd(singles[name]) < bar_usd:
            chosen.setdefault(LEVERS[name].family, name)
    return chosen


def _candidates(singles: dict[str, Outcomes]) -> list[tuple[str, ...]]:
    """Compacting, splitting and distilling remove the same tokens, so they are tried with and without each other."""
    chosen = worthwhile(singles)
    always = tuple(chosen[family] for family in ("floor", "cache", "filter") if family in chosen)
    bounds = [(), *((chosen[family],) for family in ("compact", "split") if family in chosen)]
    distilling = [(), (chosen[AUTOPILOT],)] if AUTOPILOT in chosen else [()]
    return [bound + distil + always for bound, distil in product(bounds, distilling)]


def replay(history: History, query: Query, session: str | None = None, model: str | None = None) -> Replay:
    if model is not None and not history.prices.find(model):
        hint = "Give a full id such as claude-sonnet-5-6, or add this one under [prices] in config.toml."
        raise CtxtollError(f"There is no price for the model {model!r}.", hint)
    selection = select_sessions(history, query, session)[0]
    replayed, recorded, singles = run_levers(history, selection, model)

    candidates = _candidates(singles)
    plans = [*map(combined, candidates), replace(combined(candidates[0]), distilling=FORESIGHT)]
    plans.append(replace(combined(candidates[-1]), distilling=FORESIGHT))
    results = _by_plan(run_plans(history, selection, "combinations", plans, model), len(plans))
    # A live session may have been damaged or deleted between the two runs.
    results = [singles[DEFAULT] | {key: one[key] for key in recorded if key in one} for one in results]
    choices = {(name,): singles[name] for name in LEVERS} | dict(zip(candidates, results, strict=False))
    choices[()] = singles[DEFAULT]
    best = min(choices, key=lambda names: (round(total_usd(choices[names]), 6), len(names)))
    foresight = {
        key: min((outcomes[key] for outcomes in (*results, *singles.values())), key=lambda one: one.cost_usd)
        for key in recorded
    }

    names = {key: name_of(one) for key, one in load_sessions(history.ledger).items()}
    policies = singles | {BEST: choices[best], FORESIGHT: foresight}
    return Replay(
        CAVEAT,
        model,
        len(recorded),
        round(sum(one.recorded_usd for one in replayed.values()), 9),
        round(total_usd(recorded), 9),
        [_policy_cost(name, outcomes, singles[DEFAULT], names) for name, outcomes in policies.items()],
        [Step(name, LEVERS[name].title, LEVERS[name].command) for name in best],
        [LeftOut(key, names[key], one.left_out) for key, one in replayed.items() if one.left_out],
    )


def _saving(cost_usd: float, default_usd: float) -> float:
    return round(1 - cost_usd / default_usd, 6) + 0.0 if default_usd else 0


def _policy_cost(name: str, outcomes: Outcomes, default: Outcomes, names: dict[str, str]) -> PolicyCost:
    total = Outcome()
    for outcome in outcomes.values():
        total.add(outcome)
    savings = [(_saving(outcome.cost_usd, default[key].cost_usd), key) for key, outcome in outcomes.items()]
    worst = next((Worst(key, names[key], saving) for saving, key in sorted(savings)), None)
    saving = _saving(total.cost_usd, total_usd(default))
    counts = round(total.carried_tokens), total.summaries, total.distillations, total.recalls
    return PolicyCost(name, round(total.cost_usd, 9), saving, worst, *counts)
