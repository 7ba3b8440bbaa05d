"""Fitting estimated sizes to measured ones, so that the items carried add up to each request's context."""

from ctxtoll.core import trace as t
from ctxtoll.core.trace import TO_THE_END, Item, Step, Trace

# An estimate is stretched no further than this. Growth beyond it is unexplained.
_STRETCH = 1.5
_SLACK_TOKENS = 20
# A context that falls this far short of what it should hold has lost something.
_MISSING_TOKENS = 1000


def fit(trace: Trace) -> None:
    held = _Held(trace)
    for index, step in enumerate(trace.steps[1:], 1):
        if step.boundary:
            held.replace(step, index, trace.steps[index - 1].reply)
        else:
            held.grow(step, index, trace.steps[index - 1])


class _Held:
    """What the context holds: its floor, and the items above that, oldest first."""

    def __init__(self, trace: Trace) -> None:
        first = trace.steps[0]
        sent = [item for item in first.before if item.until == TO_THE_END]
        # Listings and instructions come as attachments, and are part of the floor.
        listings = [item for item in sent if item.cause == t.ATTACHMENT]
        self.listed = {(item.tool, item.subject) for item in listings} - {(t.NOTICES, "")}
        self.items = [item for item in sent if item.cause != t.ATTACHMENT]
        estimate, context = _sum(self.items), first.context_tokens
        self.floor = Item(t.FLOOR, context - min(estimate, context * 9 // 10))
        _scale(self.items, estimate, context - self.floor.tokens)
        self.opening = first.before = [self.floor, *self.items]
        first.new_tokens = context

        # A request that missed the messages shows the prefix, as what it still read. Failing one, it is estimated.
        reads = [step.read_tokens for step in trace.steps if 0 < step.read_tokens < self.floor.tokens * 0.9]
        trace.prefix_tokens = max(reads, default=max(self.floor.tokens - _sum(listings), self.floor.tokens // 3))

    def replace(self, step: Step, index: int, unsent: list[Item]) -> None:
        for item in self.items + unsent:
            item.until = index
        # The client attaches the floor's listings again.
        step.before = [one for one in step.before if one.until == index or (one.tool, one.subject) not in self.listed]
        self.items = [item for item in step.before if item.until == TO_THE_END]
        estimate = _sum(self.items)
        self._lower_floor(self.floor.tokens + min(estimate, step.context_tokens) // 3 - step.context_tokens, index)
        if rest := _scale(self.items, estimate, step.context_tokens - self.floor.tokens):
            # A compaction also keeps the latest messages, without recording them again.
            step.before.append(Item(t.UNEXPLAINED if step.boundary == t.DISTILLATION else t.SUMMARY, rest))
            self.items.append(step.before[-1])
        step.new_tokens = _sum([item for item in self.items if item.cause == t.SUMMARY])

    def grow(self, step: Step, index: int, previous: Step) -> None:
        reply, before = previous.reply, step.before
        replied, arrived = _sum(reply), _sum(before)
        room = step.context_tokens - previous.context_tokens
        missing = replied + arrived - room
        if room < 0 or (
            missing > max(_MISSING_TOKENS, room) and step.read_tokens < previous.context_tokens - _MISSING_TOKENS
        ):
            # After a rewind, all but what just arrived is still in the cache.
            rewound = step.context_tokens - step.read_tokens < arrived * _STRETCH + _SLACK_TOKENS
            room += self._drop(missing, index, rewound)
            room += self._lower_floor(-room, index)
        step.new_tokens = room
        output = previous.output_tokens
        # The output count measures the reply, except where an older client recorded only its opening value.
        if replied < output * _STRETCH and output < replied * _STRETCH and arrived < (room - output) * 2:
            _scale(reply, replied, output)
            rest = _scale(before, arrived, room - output)
        else:
            rest = _scale(reply + before, replied + arrived, room)
        if rest:
            before.append(Item(t.UNEXPLAINED, rest))
        self.items += reply
        self.items += before

    def _drop(self, tokens: int, index: int, rewound: bool) -> int:
        """A rewind takes the newest items. Otherwise the client has cleared thinking, and then the oldest results."""
        cleared = [item for cause in (t.THINKING, t.RESULT) for item in self.items if item.cause == cause]
        freed = 0
        for item in self.items[::-1] if rewound else cleared + self.items[::-1]:
            if freed >= tokens:
                break
            if item.until == TO_THE_END:
                item.until = index
                freed += item.tokens
        self.items = [item for item in self.items if item.until == TO_THE_END]
        return freed

    def _lower_floor(self, tokens: int, index: int) -> int:
        """Tools can be unloaded. That part of the floor becomes an item of its own, which ends here."""
        if tokens <= 0:
            return 0
        self.floor.tokens -= tokens
        self.opening.append(Item(t.FLOOR, tokens, until=index))
        return tokens


def _sum(items: list[Item]) -> int:
    total = 0
    for item in items:
        total += item.tokens
    return total


def _scale(items: list[Item], estimate: int, measured: int) -> int:
    """Make the items add up to `measured`. Returns what they cannot be stretched to cover."""
    if not estimate:
        return measured
    left = covered = min(measured, int(estimate * _STRETCH) + _SLACK_TOKENS)
    for item in items:
        item.tokens = item.tokens * covered // estimate
        left -= item.tokens
    items[-1].tokens += left
    return measured - covered
