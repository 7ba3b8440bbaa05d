"""A team database in the place of the ledger, for the reports that can read either."""

from collections.abc import Callable
from typing import TypeVar, cast

from ctxtoll.core.calendar import Calendar
from ctxtoll.core.units import now_ms
from ctxtoll.files.config import load_config
from ctxtoll.ingest.history import History
from ctxtoll.ingest.update import Update
from ctxtoll.reports.query import Query
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.spend import history_span
from ctxtoll.team.database import Reader, open_team

T = TypeVar("T")

_HAS_SENT = "SELECT EXISTS (SELECT FROM pushes WHERE {0} = ?) OR EXISTS (SELECT FROM event_quarters WHERE {0} = ?)"


def use_team_history(url: str, work: Callable[[History], T], timezone: str | None = None) -> T:
    """Run `usage`, `floor_report` or `hidden_report` on all that the URL's role may see. No transcript is read."""
    config = load_config()
    prices, calendar = config.price_table(), Calendar(timezone or config.timezone)
    with open_team(url) as connection:
        ledger = cast(Ledger, Reader(connection))
        return work(History(ledger, prices, calendar, config, now_ms(), Update(0, []), is_team=True))


def team_notes(history: History, query: Query) -> list[str]:
    """Why a report may show less than its reader expects."""
    me, reads_all = history.ledger.execute("SELECT me(), reads_all()").fetchone()
    notes = [] if reads_all else [f"This URL reads only the rows of {me}. A lead's URL reads everyone's."]
    if not history_span(history.ledger):
        is_heard = history_span(history.ledger, "event_quarters")
        next_step = "Telemetry counts as hidden spend." if is_heard else "Run `ctxtoll team push URL`."
        notes.append(f"No session that this URL may read has been pushed. {next_step}")
    for grouping, name in ("member", query.member), ("machine", query.machine):
        if name and not history.ledger.execute(_HAS_SENT.format(grouping), [name, name]).fetchone()[0]:
            notes.append(f"Nothing is from the {grouping} {name!r}. `ctxtoll usage {grouping}` has the exact names.")
    return notes
