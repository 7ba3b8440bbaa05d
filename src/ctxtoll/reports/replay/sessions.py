"""Running a set of plans on each selected session."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from ctxtoll.core.prices import PriceTable
from ctxtoll.core.trace import Trace
from ctxtoll.core.units import count
from ctxtoll.ingest.history import History
from ctxtoll.ingest.study import Evidence, Study, study_sessions
from ctxtoll.reports.replay.plans import Outcome, Plan
from ctxtoll.reports.why.attribution import Tariff, is_advisor
from ctxtoll.store.spend import Selection

if TYPE_CHECKING:
    from ctxtoll.sources.tracer import Tracer

# A few requests may be missing, as when the client withdrew a message. They count as recorded in every plan.
_UNTRACED_SHARE = 0.05


class Replayed(Struct, array_like=True, gc=False):
    """An outcome for each plan, or why the session cannot be replayed."""

    outcomes: list[Outcome]
    left_out: str = ""
    recorded_usd: float = 0


def run_plans(
    history: History, selection: Selection, kind: str, plans: Sequence[Plan], model: str | None
) -> dict[str, Replayed]:
    """The ledger keeps the latest result of each `kind`."""
    work = partial(_replay, history.prices, plans, model)
    study = Study(kind, Replayed, work, _new_measurer, deep=True, variant=f"{plans} {model}")
    return dict(sorted((session_id, replayed) for session_id, _, replayed in study_sessions(history, selection, study)))


def _new_measurer(trace: Trace) -> "Tracer":
    from ctxtoll.reports.replay.measuring import Measurer  # Often nothing is new.

    return Measurer(trace)


def _replay(prices: PriceTable, plans: Sequence[Plan], model: str | None, evidence: Evidence) -> Replayed:
    from ctxtoll.reports.replay.course import lay_out
    from ctxtoll.reports.replay.simulation import simulate

    tariff = Tariff(prices)
    traced = [charge for conversation in evidence.conversations for charge in conversation.charges if charge]
    missing = [charge for charge in evidence.untraced if not is_advisor(charge)]
    unpriced = sorted(name for name in {charge.model for charge in traced} if not prices.find(name))
    if evidence.flaws:
        return Replayed([], evidence.flaws[0])
    if not traced or len(missing) > _UNTRACED_SHARE * len(traced):
        return Replayed([], f"{count(len(missing), 'request')} in no transcript any more")
    if not evidence.deep:
        return Replayed([], "its transcript was deleted before any replay measured it")
    if unpriced and not model:
        return Replayed([], f"no price for {unpriced[0]}")

    # No plan changes these.
    fixed_usd = sum(map(tariff.tokens_usd, evidence.untraced))
    fixed_usd += sum(tariff.searches_usd(charge) for charge in traced + evidence.untraced if charge.searches)
    totals = [Outcome(fixed_usd) for _ in plans]
    for conversation in evidence.conversations:
        outcomes = simulate(lay_out(conversation, prices, model), plans)
        for total, plan, outcome in zip(totals, plans, outcomes, strict=True):
            if plan.as_recorded and model:
                # The model's own error is judged at the recorded prices.
                total.add(Outcome() if unpriced else simulate(lay_out(conversation, prices, None), [plan])[0])
            else:
                total.add(outcome)
    return Replayed(totals, "", fixed_usd + (0 if unpriced else sum(map(tariff.tokens_usd, traced))))
