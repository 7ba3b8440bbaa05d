"""The starting point of every report: an up-to-date ledger, and the means to read it."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from ctxtoll.core.calendar import Calendar
from ctxtoll.core.prices import PriceTable
from ctxtoll.core.units import now_ms
from ctxtoll.files.config import Config, load_config
from ctxtoll.ingest.update import Progress, Update, update_ledger
from ctxtoll.store.ledger import Ledger, use_ledger

T = TypeVar("T")


class History(Struct):
    ledger: Ledger
    prices: PriceTable
    calendar: Calendar
    config: Config
    now_ms: int
    update: Update
    # For a report that has more to read: it hears of the work done and the work to do.
    progress: Progress | None = None
    # The ledger is then a team database: read only, with its sums always ready, and with no transcript behind it.
    is_team: bool = False


def use_history(
    work: Callable[[History], T],
    notify: Callable[[str], None] = lambda _: None,
    progress: Progress | None = None,
    timezone: str | None = None,
) -> T:
    """Read what is new in the client's folders, then run `work`."""
    config = load_config()
    prices, calendar = config.price_table(), Calendar(timezone or config.timezone)

    def updated(ledger: Ledger) -> T:
        update = update_ledger(ledger, prices, progress)
        return work(History(ledger, prices, calendar, config, now_ms(), update, progress))

    return use_ledger(updated, notify)
