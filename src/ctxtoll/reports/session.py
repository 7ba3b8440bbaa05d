"""All about one session: its spend, its context over time, and what was removed to make it."""

import os

from msgspec import Struct

from ctxtoll.distill.originals import read_index
from ctxtoll.distill.report import Index
from ctxtoll.files.journal_lines import read_journal
from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query
from ctxtoll.reports.usage import Figures, figures_of
from ctxtoll.reports.why.timeline import Timeline, timeline
from ctxtoll.store.sessions import load_session, load_threads, name_of, transcript_path
from ctxtoll.store.spend import Selection, sum_spend, total_of


class SessionReport(Struct, frozen=True):
    """`totals` include `subagents`. Only a distilled or trimmed copy has an `index`.

    `other_usd` is what no band of the timeline carries: mostly subagents and cache rebuilds.
    """

    session_id: str
    name: str
    project: str | None
    model: str | None
    context_tokens: int
    has_transcript: bool
    totals: Figures
    subagents: Figures
    timeline: Timeline
    other_usd: float
    index: Index | None
    copy_ids: list[str]


def session_report(history: History, session_id: str) -> SessionReport:
    ledger = history.ledger

    def has_transcript(one_id: str) -> bool:
        return os.path.isfile(transcript_path(ledger, one_id) or "")

    session = load_session(ledger, session_id)
    copy_ids = [line["session_id"] for line in read_journal("distill") if line.get("source_id") == session_id]
    main = next((thread for thread in load_threads(ledger, session_id) if not thread.agent_id), None)
    by_thread = sum_spend(ledger, history.prices, Selection(session_ids=(session_id,)), "agent_id")
    total, over_time = total_of(by_thread.values()), timeline(history, Query(), session_id)
    return SessionReport(
        session_id,
        name_of(session),
        session.project,
        main.model if main else None,
        main.context_tokens if main else 0,
        has_transcript(session_id),
        Figures(**figures_of(total)),
        Figures(**figures_of(total_of(tally for (agent_id,), tally in by_thread.items() if agent_id))),
        over_time,
        round(total.priced_usd - sum(band.cost_usd for band in over_time.bands), 9),
        read_index(session_id),
        [copy_id for copy_id in copy_ids if has_transcript(copy_id)],
    )
