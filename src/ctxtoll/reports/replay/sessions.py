"""Running a set of plans on each selected session."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING
from zlib import crc32

import msgspec
from msgspec import Struct

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.trace import Trace
from ctxtoll.core.units import count
from ctxtoll.files.build import build_id
from ctxtoll.filter.rules import load_rules
from ctxtoll.ingest.history import History
from ctxtoll.ingest.study import Evidence, Study, study_sessions
from ctxtoll.ingest.traces import Method
from ctxtoll.reports.replay.plans import Outcome, Plan
from ctxtoll.reports.why.attribution import Tariff, is_advisor
from ctxtoll.store.spend import Selection

if TYPE_CHECKING:
    from ctxtoll.filter.rules import Rules
    from ctxtoll.sources.tracer import Tracer

# A few requests may be missing, as when the client withdrew a message. They count as recorded in every plan.
_UNTRACED_SHARE = 0.05


class Replayed(Struct, array_like=True, gc=False):
    """An outcome for each plan, or why the session is left out. It is `estimated` if its text was never measured."""

    outcomes: list[Outcome]
    left_out: str = ""
    recorded_usd: float = 0
    estimated: bool = False


def run_plans(
    history: History, selection: Selection, kind: str, plans: Sequence[Plan], model: str | None = None, slack: float = 0
) -> dict[str, Replayed]:
    """In the order of the sessions' ids, so that sums come out the same each time."""
    work = partial(_replay, Tariff(history.prices), plans, model)
    study = Study(kind, Replayed, work, measuring(), f"{plans} {model}", slack)
    return dict(sorted((session_id, replayed) for session_id, _, replayed in study_sessions(history, selection, study)))


def measuring() -> Method:
    """The way of tracing that serves both `why` and `replay`."""
    try:
        rules = load_rules()
    except CtxtollError:
        rules = None  # With a faulty rule file the hook, too, passes all output through.
    return Method(f"{build_id()} {crc32(msgspec.json.encode(rules)):08x}", partial(_new_measurer, rules), deep=True)


def _new_measurer(filter_rules: "Rules | None", trace: Trace) -> "Tracer":
    from ctxtoll.reports.replay.measuring import Measurer  # Often nothing is new.

    return Measurer(trace, filter_rules)


def _replay(tariff: Tariff, plans: Sequence[Plan], model: str | None, evidence: Evidence) -> Replayed:
    from ctxtoll.reports.replay.course import lay_out
    from ctxtoll.reports.replay.needs import estimate_measurements
    from ctxtoll.reports.replay.simulation import simulate

    prices = tariff.prices
    traced = [charge for conversation in evidence.conversations for charge in conversation.charges if charge]
    missing = [charge for charge in evidence.untraced if not is_advisor(charge)]
    unpriced = sorted(name for name in {charge.model for charge in traced} if not prices.find(name))
    if evidence.flaws:
        return Replayed([], evidence.flaws[0])
    if not traced or len(missing) > _UNTRACED_SHARE * len(traced):
        return Replayed([], f"{count(len(missing), 'request')} in no transcript any more")
    if unpriced and not model:
        return Replayed([], f"no price for {unpriced[0]}")

    # No plan changes these.
    fixed_usd = sum(map(tariff.tokens_usd, evidence.untraced))
    fixed_usd += sum(tariff.searches_usd(charge) for charge in traced + evidence.untraced if charge.searches)
    totals = [Outcome(fixed_usd) for _ in plans]
    for conversation in evidence.conversations:
        if not conversation.deep:
            estimate_measurements(conversation.trace)
        outcomes = simulate(lay_out(conversation, prices, model), plans)
        for total, plan, outcome in zip(totals, plans, outcomes, strict=True):
            if not (plan.as_recorded and model):
                total.add(outcome)
            elif not unpriced:  # The simulation's own error is judged at the recorded prices.
                total.add(simulate(lay_out(conversation, prices, None), [plan])[0])
    recorded_usd = fixed_usd + (0 if unpriced else sum(map(tariff.tokens_usd, traced)))
    return Replayed(totals, "", recorded_usd, not all(conversation.deep for conversation in evidence.conversations))
