"""Walks the real requests beside the journal, and prices the tokens that each would have carried without ctxtoll.

Each removal is measured on the context as it then was, already without earlier ones, so no token counts twice.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from operator import attrgetter

from msgspec import Struct

from ctxtoll.core.prices import Rates
from ctxtoll.core.tokens import text_tokens
from ctxtoll.ingest.history import History
from ctxtoll.live.window import window_of
from ctxtoll.reports.savings.books import AUTOPILOT, DISTILL, FILTER, RECALL, Account, Event, Owner
from ctxtoll.store.paid import Paid, paid_requests
from ctxtoll.store.sessions import load_sessions
from ctxtoll.store.spend import Selection

_NO_REQUEST = Paid(0, "", "", "", False, False, False, 0, 0, 0, 0, 0)
_NO_RATES = Rates(0, 0, 0, 0, 0)
# A context that loses this much of what it had gained was compacted or rewound. Older models shed a little thinking.
_RESET_SHARE = 0.25
_WARM_SHARE = 0.98
_RESULT_FRAME_TOKENS = 50


class _Conversation(Struct):
    """`absent` are the tokens that its last request did not carry. `pending` has happened since."""

    absent: dict[Owner, float] = {}
    pending: list[Event] = []
    last: Paid = _NO_REQUEST
    floor_tokens: int = 0
    cache_seconds: int = 300
    limit_tokens: int = 0

    def note(self, request: Paid) -> None:
        self.last, self.pending = request, []
        self.floor_tokens = min(self.floor_tokens or request.context, request.context)
        if request.write:
            self.cache_seconds = 3600 if request.write_1h else 300


class Contexts:
    def __init__(self, history: History, selection: Selection) -> None:
        self.accounts: defaultdict[Owner, Account] = defaultdict(Account)
        self.unpriced_models: set[str] = set()
        self._history, self._selection = history, selection
        self._projects = {key: session.project for key, session in load_sessions(history.ledger).items()}
        self._conversations: defaultdict[tuple[str, str], _Conversation] = defaultdict(_Conversation)
        self._removals: dict[str, Event] = {}

    def walk(self, events: list[Event]) -> None:
        events = [event for event in events if event.kind in (FILTER, DISTILL, AUTOPILOT, RECALL)]
        sessions = {session for event in events for session in (event.session_id, event.source_id)}
        requests = paid_requests(self._history.ledger, sessions)
        steps: Iterable[Event | Paid] = heapq.merge(events, requests, key=attrgetter("at_ms"))
        for step in steps:
            if isinstance(step, Paid):
                self._request(self._conversations[step.session_id, step.agent_id], step)
            else:
                self._event(step)
        for conversation in self._conversations.values():
            for event in conversation.pending:
                self._book(event, conversation.last.model)

    def selects(self, at_ms: int, session_id: str) -> bool:
        wanted = self._selection
        in_project = wanted.projects is None or self._projects.get(session_id) in wanted.projects
        return in_project and wanted.since_ms <= at_ms < wanted.until_ms

    def _event(self, event: Event) -> None:
        if event.kind == RECALL:
            removal = self._removals.get("".join(event.entries))
            if not (removal and event.session_id):
                return  # Read at the user's own terminal, where it costs nothing.
            # A recall knows only its session. Whoever saw the stub is the one who can ask.
            event.agent_id = removal.agent_id if removal.session_id == event.session_id else ""
            event.recalled_from = removal.owner
        else:
            self._removals |= dict.fromkeys(event.entries, event)
        if event.kind == DISTILL:
            # The copy goes on where its source stood, with all that was already removed from it.
            inherited = self._conversations[event.session_id, ""] = copy(self._conversations[event.source_id, ""])
            inherited.absent, inherited.pending = dict(inherited.absent), []
            self._projects.setdefault(event.session_id, self._projects.get(event.source_id))
        self._conversations[event.session_id, event.agent_id].pending.append(event)

    def _book(self, event: Event, model: str) -> float:
        """Count the event, and give the tokens that it removed."""
        account = self._account(event.owner, event.at_ms, event.session_id)
        if event.kind == RECALL:
            account.recalls += 1
            return 0
        tokens = event.tokens_before - event.tokens_after + text_tokens(event.chars_before - event.chars_after, model)
        account.events += 1
        account.removed_tokens += tokens
        return tokens

    def _account(self, owner: Owner, at_ms: int, session_id: str) -> Account:
        """Outside the selection the walk goes on, but its figures are thrown away."""
        return self.accounts[owner] if self.selects(at_ms, session_id) else Account()

    def _request(self, conversation: _Conversation, request: Paid) -> None:
        last, events = conversation.last, conversation.pending
        alive = request.at_ms - last.at_ms <= conversation.cache_seconds * 1000 and last.model == request.model
        conversation.note(request)
        removals = [(event, self._book(event, request.model)) for event in events]
        edited = [event.owner for event in events if event.kind in (DISTILL, AUTOPILOT)]
        edited_tokens = sum(tokens for event, tokens in removals if event.owner in edited)
        growth = request.context + edited_tokens - last.context
        if not edited and -growth > _RESET_SHARE * max(0, last.context - conversation.floor_tokens):
            conversation.absent, removals = {}, []
        if not (removals or conversation.absent):
            return

        def account(owner: Owner) -> Account:
            return self._account(owner, request.at_ms, request.session_id)

        price = self._history.prices.find(request.model)
        rates = price.rates(request.fast, request.us_only, request.long) if price else _NO_RATES
        cached = last.read + last.write
        # An edit of ours breaks the cache, so there the clock must say whether it would have held.
        warm = cached and (alive if edited else request.read >= cached * _WARM_SHARE)
        new_rate = rates.write(conversation.cache_seconds) if request.read or request.write else rates.input
        old_rate = rates.read if warm else new_rate
        for event, tokens in removals:
            conversation.absent[event.owner] = conversation.absent.get(event.owner, 0) + tokens
            if event.kind == FILTER:  # It would have been new to the cache.
                account(event.owner).gross_usd += tokens * (new_rate - old_rate)
        if edited:
            account(edited[-1]).rewrite_usd += max(0, cached - edited_tokens - request.read) * (new_rate - old_rate)

        recalls = [event for event in events if event.kind == RECALL and removals]
        for owner, tokens in conversation.absent.items():
            books = account(owner)
            books.priced_requests += bool(price)
            books.unpriced_requests += not price
            if not recalls:  # Without ctxtoll, the request that brings a recall back would not have been made.
                books.gross_usd += tokens * old_rate
                books.avoided_tokens += tokens
        for recall in recalls:
            added = min(max(growth, 0), recall.tokens_after + _RESULT_FRAME_TOKENS + last.output / len(recalls))
            round_usd = min(last.context, request.context) * rates.read + last.output * rates.output
            account(recall.owner).recall_usd += round_usd / len(recalls) + added * new_rate
            conversation.absent[recall.owner] -= added
        if not price and self.selects(request.at_ms, request.session_id):
            self.unpriced_models.add(request.model)
        self._respect_the_limit(conversation, request)

    def _respect_the_limit(self, conversation: _Conversation, request: Paid) -> None:
        """Where the fuller context would have been compacted, it starts again from the floor, at no charge."""
        fuller_tokens = request.context + sum(conversation.absent.values())
        if fuller_tokens <= conversation.limit_tokens:
            return
        history, project = self._history, self._projects.get(request.session_id)
        *_, limit = window_of(
            history.prices, request.session_id, project, request.model, request.context, history.now_ms
        )
        conversation.limit_tokens = limit
        if fuller_tokens > limit:
            largest = max(conversation.absent, key=conversation.absent.__getitem__)
            # The filter only delays a compaction by a few requests, which is no loss.
            behind = 0 if largest[0] == FILTER else conversation.floor_tokens - request.context
            conversation.absent = {largest: behind}
