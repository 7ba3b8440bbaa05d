"""Running one conversation through a model of the prompt cache, under one plan.

A request reads what the one before it held and writes the rest, unless the cache has expired or is voided. An edit
leaves only the prefix cached: the API looks back 20 positions at most, so all messages are written again.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from ctxtoll.core.prices import NEVER, Rates
from ctxtoll.core.trace import MANUAL_COMPACTION
from ctxtoll.distill.policy import LEAST_TOKENS, STOCK_FLOOR_TOKENS, Moment, Policy
from ctxtoll.reports.replay.course import Course, Leg, Lot
from ctxtoll.reports.replay.foresight import best_moments
from ctxtoll.reports.replay.plans import COLD_ONLY, FORESIGHT, NOTHING, Outcome, Plan

# Means of real compactions: the summary, and the files that the client attaches after it.
SUMMARY_TOKENS, REATTACHED_TOKENS, REATTACHED_FILES = 7000, 8000, 5
SUMMARY_PROMPT_TOKENS = 2500
HAND_OVER_TOKENS = 1500
RECALL_CALL_TOKENS = 80


def simulate(course: Course, plans: Sequence[Plan]) -> list[Outcome]:
    """Most conversations are too short for most levers, so plans that come to the same are run once."""
    legs = course.legs
    lifetimes = {leg.terms.cache_seconds for leg in legs}
    filters = any(leg.filterable for leg in legs)
    removable_tokens = sum([max(lot.removable, 0) for leg in legs for lot in leg.ripening])
    grown_tokens = sum([leg.grown for leg in legs])
    is_plain = not any(leg.boundary for leg in legs)
    outcomes: dict[Plan, Outcome] = {}

    def outcome_of(plan: Plan) -> Outcome:
        if not course.is_main:
            plan = replace(plan, split_requests=NEVER, floor_cut=0, cache_seconds=0)
        if len(legs) <= plan.split_requests != NEVER:
            plan = replace(plan, split_requests=NEVER)
        if lifetimes == {plan.cache_seconds}:
            plan = replace(plan, cache_seconds=0)
        if plan.filter and not filters:
            plan = replace(plan, filter=False)
        if plan.distilling != FORESIGHT and removable_tokens < LEAST_TOKENS:
            plan = replace(plan, distilling=NOTHING)
        may_recall = plan.distilling or plan.filter or plan.split_requests != NEVER or not is_plain
        # Recalls could at most double the context.
        if grown_tokens * (2 if may_recall else 1) < plan.compact_tokens or course.limit_tokens <= plan.compact_tokens:
            plan = replace(plan, compact_tokens=NEVER)
        if plan not in outcomes:
            outcomes[plan] = Run(course, plan).finish()
        return outcomes[plan]

    return [outcome_of(plan) for plan in plans]


class Run:
    def __init__(self, course: Course, plan: Plan) -> None:
        self.course, self.plan = course, plan
        self.schedule = best_moments(course, plan.cache_seconds) if plan.distilling == FORESIGHT else frozenset()
        self.outcome = Outcome()
        self.policy = Policy(cold_only=plan.distilling == COLD_ONLY)
        self.cut = course.floor_tokens * plan.floor_cut
        self.floor, self.prefix = course.floor_tokens - self.cut, course.prefix_tokens * (1 - plan.floor_cut)
        self.context, self.cached = -self.cut, 0.0
        # Lots born before this step went with a summary, unless they are in `restored`.
        self.summarised_before = 0
        self.restored: set[Lot] = set()
        self.removed: set[Lot] = set()
        self.cleared: set[Lot] = set()
        self.ripe: dict[Lot, float] = {}
        self.removable = 0.0
        self.shielded: deque[tuple[int, Lot]] = deque()

    def finish(self) -> Outcome:
        plan, outcome = self.plan, self.outcome
        distilling, filtering, split_requests = plan.distilling, plan.filter, plan.split_requests
        limit: float = NEVER if plan.as_recorded else min(plan.compact_tokens, self.course.limit_tokens)
        # The client does not compact what would be nearly as large afterwards.
        limit = max(limit, self.floor + 2 * (SUMMARY_TOKENS + REATTACHED_TOKENS))
        # Foresight keeps just the lines that will be needed.
        recalling = not plan.as_recorded and distilling != FORESIGHT
        seconds, cost_usd, carried = 0, 0.0, 0.0
        for index, leg in enumerate(self.course.legs):
            terms = leg.terms
            self.context += leg.grown - leg.filterable if filtering else leg.grown
            if leg.cleared:
                self._clear(leg.cleared)
            if leg.idle_seconds > seconds or leg.voided:
                self.cached = 0
            seconds = terms.cache_seconds and (plan.cache_seconds or terms.cache_seconds)
            if distilling:
                self._consider_distilling(index, leg, seconds, limit)
            if leg.boundary and (plan.as_recorded or leg.boundary == MANUAL_COMPACTION):
                self._summarise(index, leg, seconds, leg.recorded_tokens - self.cut - self.floor, SUMMARY_TOKENS)
            elif self.context >= limit:
                self._summarise(index, leg, seconds, SUMMARY_TOKENS + REATTACHED_TOKENS, SUMMARY_TOKENS)
            elif index and not index % split_requests:
                self._summarise(index, leg, seconds, HAND_OVER_TOKENS, HAND_OVER_TOKENS)
                self.cached = 0
            if leg.needs and recalling and (self.removed or self.summarised_before or filtering):
                self._recall(leg, seconds)
            context = self.context
            if leg.paid:
                # This is `_request`, written out: it runs millions of times.
                rates, cached = terms.long_rates if context > terms.long_above_tokens else terms.rates, self.cached
                write = rates.write_1h if seconds > 300 else rates.write_5m if seconds else rates.input
                cost_usd += cached * rates.read + (context - cached) * write + leg.output_tokens * rates.output
                carried += context
            self.cached = context if seconds else 0
        outcome.cost_usd += cost_usd
        outcome.carried_tokens = carried
        return outcome

    def _rates(self, leg: Leg) -> Rates:
        return leg.terms.long_rates if self.context > leg.terms.long_above_tokens else leg.terms.rates

    def _request(self, leg: Leg, seconds: int, output_tokens: float) -> None:
        """Charge a request that the record does not have."""
        rates = self._rates(leg)
        write = rates.write(seconds) if seconds else rates.input
        cost_usd = self.cached * rates.read + (self.context - self.cached) * write + output_tokens * rates.output
        self.outcome.cost_usd += cost_usd * leg.paid
        self.cached = self.context if seconds else 0

    def _holds(self, lot: Lot) -> bool:
        return (lot.born >= self.summarised_before or lot in self.restored) and lot not in self.removed

    def _filtered_away(self, lot: Lot) -> float:
        return lot.filterable if self.plan.filter and lot not in self.restored else 0

    def _clear(self, lots: list[Lot]) -> None:
        """The client dropped these by itself, by a rewind or to make room."""
        for lot in lots:
            if self._holds(lot):
                self.context -= lot.tokens - self._filtered_away(lot)
                self.removable -= self.ripe.pop(lot, 0)
            elif lot.born >= self.summarised_before:
                self.context -= lot.tokens - lot.removable
        self.cleared.update(lots)
        self.context = max(self.context, self.prefix)
        self.cached = min(self.cached, self.prefix)

    def _consider_distilling(self, index: int, leg: Leg, seconds: int, limit: float) -> None:
        policy, ripening = self.policy, leg.ripening
        while self.shielded and not policy.shields(self.shielded[0][0]):
            ripening = [*ripening, self.shielded.popleft()[1]]
        for lot in ripening:
            if self._holds(lot) and lot not in self.cleared and lot not in self.ripe:
                self.ripe[lot] = tokens = lot.removable - (lot.filterable and self._filtered_away(lot))
                self.removable += tokens
        if self.plan.distilling == FORESIGHT:
            due = index in self.schedule
        elif self.removable < LEAST_TOKENS or (policy.cold_only and self.cached):
            due = False  # As the policy would say, but asking it is much of a replay's time.
        else:
            floor, cold = min(self.floor, STOCK_FLOOR_TOKENS), not self.cached
            now = Moment(self.context, floor, self.removable, self._rates(leg), seconds, cold, leg.starts_turn, limit)
            due = bool(index and policy.decide(now))
        if due:
            self.context = max(self.context - self.removable, self.prefix)
            self.cached = min(self.cached, self.prefix)
            self.removed.update(self.ripe)
            self.ripe, self.removable = {}, 0
            self.outcome.distillations += leg.paid
            policy.distilled()
        policy.sent(self.removable)

    def _summarise(self, index: int, leg: Leg, seconds: int, kept_tokens: float, written_tokens: int) -> None:
        """The model writes a summary or a hand-over, and the conversation goes on from that."""
        cached_prefix = self.prefix if seconds else 0
        if self.plan.as_recorded:
            cached_prefix = min(self.cached, cached_prefix)
        else:
            self.context += SUMMARY_PROMPT_TOKENS
            self._request(leg, seconds, written_tokens)
            self.outcome.summaries += leg.paid
        self.context = self.floor + kept_tokens
        self.cached = min(cached_prefix, self.context)
        self.summarised_before = index + 1
        self.restored, self.removed, self.ripe, self.removable = set(), set(), {}, 0
        self.shielded.clear()
        self.policy.compacted()
        files, room = self.course.files, min(kept_tokens - written_tokens, REATTACHED_TOKENS)
        end = bisect_left(files, index + 1, key=lambda lot: lot.born)
        for lot in reversed(files[max(end - REATTACHED_FILES, 0) : end]):
            if lot.tokens <= room:
                room -= lot.tokens
                self.restored.add(lot)

    def _recall(self, leg: Leg, seconds: int) -> None:
        """One extra request fetches all that this response needs and no longer has."""
        missing = [lot for lot in leg.needs if not self._holds(lot) or (lot.filterable and self._filtered_away(lot))]
        if not missing:
            return
        self._request(leg, seconds, RECALL_CALL_TOKENS * len(missing))
        self.outcome.recalls += leg.paid
        if not self.removed.isdisjoint(missing):
            self.policy.recalled()
        self.policy.sent(self.removable)
        for lot in missing:
            self.context += lot.tokens + RECALL_CALL_TOKENS
            self.removed.discard(lot)
            self.restored.add(lot)
            self.shielded.append((self.policy.requests, lot))
