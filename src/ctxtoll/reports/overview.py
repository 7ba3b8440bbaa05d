"""The first screen: what was spent, on what, what is running, and what to do first."""

from datetime import date, timedelta
from heapq import nlargest

from msgspec import Struct
from msgspec.structs import replace

from ctxtoll.ingest.history import History
from ctxtoll.ingest.study import tally_sessions
from ctxtoll.live.budget import budget_warnings
from ctxtoll.live.watch import Snapshot, watch
from ctxtoll.reports.hidden import HiddenSummary, hidden_summary
from ctxtoll.reports.query import Query, select
from ctxtoll.reports.replay.advice import Advice, advise
from ctxtoll.reports.spend import split_of
from ctxtoll.reports.usage import Figures, figures_of, history_starts, unpriced_models
from ctxtoll.store.sessions import load_session, name_of
from ctxtoll.store.spend import BY_MODEL, Tally, sum_spend, total_of

RECENT_DAYS = 30
_DEAREST_SESSIONS = 3


class Period(Figures, frozen=True):
    name: str


class Part(Struct, frozen=True):
    name: str
    cost_usd: float


class DearSession(Figures, frozen=True):
    key: str
    name: str
    project: str | None


class Overview(Struct, frozen=True):
    timezone: str
    history_starts: date | None
    unpriced_models: list[str]
    periods: list[Period]
    # The period that the split, the hidden spend, the dearest sessions and the actions are of.
    focus: str
    split: list[Part]
    hidden: HiddenSummary
    dearest: list[DearSession]
    now: Snapshot
    budget_warnings: list[str]
    advice: Advice


def overview(history: History, query: Query) -> Overview:
    today, began = history.calendar.day(history.now_ms), history_starts(history)

    def tally(asked: Query) -> Tally:
        return total_of(sum_spend(history.ledger, history.prices, select(history, asked)).values())

    def days_back(days: int) -> Query:
        return replace(query, since=str(today - timedelta(days - 1)), until=str(today))

    recent, whole = f"Last {RECENT_DAYS} days", f"Since {began or today}"
    queries = {"Today": days_back(1), recent: days_back(RECENT_DAYS)}
    if query.since or query.until:
        focus = "Chosen days"
        queries[focus] = query
    else:
        if began and (today - began).days >= RECENT_DAYS:
            queries[whole] = query
        focus = whole if whole in queries and not tally(queries[recent]).requests else recent
    tallies = {name: tally(asked) for name, asked in queries.items()}
    selection = select(history, queries[focus])
    sessions = tally_sessions(history, selection)
    dearest = nlargest(_DEAREST_SESSIONS, sessions, key=lambda key: (sessions[key].priced_usd, key))
    models = {model for (model,) in sum_spend(history.ledger, history.prices, selection, BY_MODEL)}
    return Overview(
        history.calendar.name,
        began,
        unpriced_models(history, models),
        [Period(name=name, **figures_of(tally)) for name, tally in tallies.items()],
        focus,
        [Part(name, round(cost_usd, 9)) for name, cost_usd in split_of(tallies[focus]).items()],
        hidden_summary(history, queries[focus]),
        [_dear_session(history, key, sessions[key]) for key in dearest],
        watch(history),
        budget_warnings(history),
        advise(history, selection, sessions),
    )


def _dear_session(history: History, session_id: str, tally: Tally) -> DearSession:
    session = load_session(history.ledger, session_id)
    return DearSession(key=session_id, name=name_of(session), project=session.project, **figures_of(tally))
