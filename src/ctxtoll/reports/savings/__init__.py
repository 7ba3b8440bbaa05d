"""The account of everything that ctxtoll did, net of what it cost. `docs/savings.md` has the method."""

from msgspec import Struct
from msgspec.structs import astuple

from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query, select
from ctxtoll.reports.savings.books import FILTER, GUARD, HIDDEN, KINDS, Account, Owner, load_events
from ctxtoll.reports.savings.contexts import Contexts
from ctxtoll.reports.savings.floors import floor_accounts
from ctxtoll.store.spend import sum_spend, total_of

_OFTEN_RECALLS, _OFTEN_SHARE = 3, 0.2


class Row(Struct, frozen=True):
    """`avoided_tokens` are the removed tokens times the requests that followed. A dollar figure is None if unknown."""

    key: str
    events: int
    removed_tokens: int | None
    avoided_tokens: int | None
    recalls: int
    gross_usd: float | None
    rewrite_usd: float | None
    recall_usd: float | None
    net_usd: float | None
    unpriced_requests: int


class Savings(Struct, frozen=True):
    """A row for each kind of action, and in `rules` the filter's row split by rule.

    `share` is the net saving as a part of what the selection would have cost without it.
    """

    rows: list[Row]
    rules: list[Row]
    often_recalled: list[str]
    totals: Row
    cost_usd: float | None
    share: float | None
    unpriced_models: list[str]


def savings(history: History, query: Query) -> Savings:
    selection, events = select(history, query), load_events()
    contexts = Contexts(history, selection)
    contexts.walk(events)
    accounts: list[tuple[Owner, Account]] = list(contexts.accounts.items())
    accounts += floor_accounts(history, selection, events)
    # What a silenced source or a refused agent would have spent cannot be known.
    for event in events:
        switched_off = (
            event.kind == HIDDEN and not event.undone and selection.since_ms <= event.at_ms < selection.until_ms
        )
        tripped = event.kind == GUARD and event.name and contexts.selects(event.at_ms, event.session_id)
        if switched_off or tripped:
            accounts.append((event.owner, Account(events=1, unmeasured_events=1)))
    rows = [_row(kind, [account for owner, account in accounts if owner[0] == kind]) for kind in KINDS]
    rules = [_row(rule, [account]) for (kind, rule), account in accounts if kind == FILTER]
    totals = _row("total", [account for _, account in accounts])
    cost_usd = total_of(sum_spend(history.ledger, history.prices, selection).values()).cost_usd
    without_usd = (cost_usd or 0) + (totals.net_usd or 0)
    return Savings(
        rows=[row for row in rows if row.events or row.avoided_tokens or row.recalls],
        rules=sorted(rules, key=lambda row: (-(row.net_usd or 0), row.key)),
        often_recalled=sorted(
            row.key for row in rules if row.recalls >= max(_OFTEN_RECALLS, _OFTEN_SHARE * row.events)
        ),
        totals=totals,
        cost_usd=cost_usd,
        share=round(totals.net_usd / without_usd, 6) if totals.net_usd is not None and without_usd > 0 else None,
        unpriced_models=sorted(contexts.unpriced_models),
    )


def _row(key: str, accounts: list[Account]) -> Row:
    total = Account(*map(sum, zip(*map(astuple, accounts), strict=True)))
    measured = total.priced_requests or not 0 < total.events == total.unmeasured_events
    priced = measured and (total.priced_requests or not total.unpriced_requests)
    amounts = (
        total.gross_usd,
        total.rewrite_usd,
        total.recall_usd,
        total.gross_usd - total.rewrite_usd - total.recall_usd,
    )
    gross, rewrite, recall, net = (round(amount, 9) if priced else None for amount in amounts)
    removed, avoided = (round(count) if measured else None for count in (total.removed_tokens, total.avoided_tokens))
    return Row(key, total.events, removed, avoided, total.recalls, gross, rewrite, recall, net, total.unpriced_requests)
