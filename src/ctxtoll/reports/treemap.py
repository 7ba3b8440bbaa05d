"""The tree of causes with the dearest files and commands, from one pass over the sessions."""

from collections.abc import Iterable

from msgspec import Struct

from ctxtoll.ingest.history import History
from ctxtoll.reports.query import Query
from ctxtoll.reports.usage import Figures, figures_of, unpriced_models
from ctxtoll.reports.why.attribution import Share
from ctxtoll.reports.why.causes import GROUPINGS, REST, Branch, all_shares, branches, select_sessions
from ctxtoll.store.spend import BY_MODEL, sum_spend, total_of

_WIDEST, _CULPRITS = 30, 8


class Treemap(Struct, frozen=True):
    """`files` and `commands` are the top rows of `why --by file` and `why --by command`."""

    session_id: str | None
    session_name: str | None
    tree: list[Branch]
    files: list[Branch]
    commands: list[Branch]
    totals: Figures
    unpriced_models: list[str]


def _merged(shares: Iterable[Share]) -> list[Share]:
    """Sessions name the same files and commands again and again, and every level of the tree sums them."""
    merged: dict[tuple[str, str, str], Share] = {}
    for share in shares:
        first = merged.setdefault((share.cause, share.tool, share.subject), share)
        if first is not share:
            first.cost_usd += share.cost_usd
            first.tokens += share.tokens
            first.uses += share.uses
    return list(merged.values())


def treemap(history: History, query: Query, session: str | None = None) -> Treemap:
    selection, session_id, session_name = select_sessions(history, query, session)
    shares = _merged(all_shares(history, selection))
    by_model = sum_spend(history.ledger, history.prices, selection, BY_MODEL)

    def dearest(by: str) -> list[Branch]:
        ranked = branches(list(filter(GROUPINGS[by], shares)), _CULPRITS, ("subject",))
        return [branch for branch in ranked if branch.key != REST]

    return Treemap(
        session_id,
        session_name,
        branches(shares, _WIDEST),
        dearest("file"),
        dearest("command"),
        Figures(**figures_of(total_of(by_model.values()))),
        unpriced_models(history, {model for (model,) in by_model}),
    )
