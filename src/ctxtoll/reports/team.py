"""A team database in the place of the ledger, for the reports that can read either."""

from collections.abc import Callable
from typing import TypeVar, cast

from ctxtoll.core.calendar import Calendar
from ctxtoll.core.units import now_ms
from ctxtoll.files.config import load_config
from ctxtoll.ingest.history import History
from ctxtoll.ingest.update import Update
from ctxtoll.store.ledger import Ledger
from ctxtoll.team.database import Reader, open_team

T = TypeVar("T")


def use_team_history(url: str, work: Callable[[History], T], timezone: str | None = None) -> T:
    """Run `usage`, `floor_report` or `hidden_report` on all that the URL's role may see. No transcript is read."""
    config = load_config()
    prices, calendar = config.price_table(), Calendar(timezone or config.timezone)
    with open_team(url) as connection:
        ledger = cast(Ledger, Reader(connection))
        return work(History(ledger, prices, calendar, config, now_ms(), Update(0, []), is_team=True))
