"""What the floor's fixes saved. A running session keeps the floor that it began with, so only later ones count."""

from collections.abc import Iterator

from msgspec.structs import replace

from ctxtoll.core.prices import NEVER
from ctxtoll.ingest.history import History
from ctxtoll.reports.savings.books import FLOOR, Account, Event, Owner
from ctxtoll.sources.folders import project_of
from ctxtoll.store.floors import floor_toll, load_floors, settle_floors, sum_floor_spend
from ctxtoll.store.spend import Selection, total_of

_SESSIONS_PER_QUERY = 20_000  # SQLite takes 32,766 parameters.


def floor_accounts(history: History, selection: Selection, events: list[Event]) -> Iterator[tuple[Owner, Account]]:
    fixes = [event for event in events if event.kind == FLOOR]
    for position, fix in enumerate(fixes):
        project = project_of(fix.project) if fix.project else None
        if fix.undone or (project and selection.projects is not None and project not in selection.projects):
            continue
        account = Account()
        tokens = fix.tokens_before - fix.tokens_after
        if selection.since_ms <= fix.at_ms < selection.until_ms:
            account = Account(events=1, unmeasured_events=not fix.tokens_before, removed_tokens=tokens)
        if fix.tokens_before:  # Else it was not measured, and there is no figure to give.
            ends = (later for later in fixes[position + 1 :] if later.name == fix.name)
            until_ms = next((end.at_ms for end in ends if end.project == fix.project or _undoes_all(end)), NEVER)
            _credit(
                account, history, selection, Selection(fix.at_ms, until_ms, (project,) if project else None), tokens
            )
        yield fix.owner, account


def _undoes_all(event: Event) -> bool:
    """`uninstall` names no project."""
    return event.undone and not event.project


def _credit(account: Account, history: History, selection: Selection, in_force: Selection, tokens: float) -> None:
    ledger, prices = history.ledger, history.prices
    settle_floors(ledger)
    began = [floor for floor in load_floors(ledger, in_force) if not floor.subagent and not floor.inherited]
    for start in range(0, len(began), _SESSIONS_PER_QUERY):
        some = replace(
            selection, session_ids=tuple(one.session_id for one in began[start : start + _SESSIONS_PER_QUERY])
        )
        spend = total_of(tally for (_, agent), tally in sum_floor_spend(ledger, prices, some).items() if not agent)
        account.gross_usd += tokens * floor_toll(ledger, prices, some)
        account.avoided_tokens += tokens * spend.requests
        account.priced_requests += spend.requests - spend.unpriced_requests
        account.unpriced_requests += spend.unpriced_requests
