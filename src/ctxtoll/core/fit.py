"""Fitting estimated sizes to measured ones, so that the items carried add up to each request's context."""

from collections import deque

from ctxtoll.core import trace as t
from ctxtoll.core.trace import TO_THE_END, Item, Step, Trace

# An estimate is stretched no further than this. Growth beyond it is unexplained.
_STRETCH = 1.5
_SLACK_TOKENS = 20
# A context that falls this far short of what it should hold has lost something.
_MISSING_TOKENS = 1000


def fit(trace: Trace) -> None:
    held = _Held()
    previous: Step | None = None
    floor = Item(t.FLOOR, 0)
    for index, step in enumerate(trace.steps):
        context = step.context_tokens
        if previous and not step.boundary:
            _fit_growth(step, index, previous, held)
            held.tokens = context
            previous = step
            continue
        held.drop_all(index, previous.reply if previous else [])
        items = [item for item in step.before if item.until == TO_THE_END]
        if not previous:
            listings = [item for item in items if item.cause == t.ATTACHMENT]
            items = [item for item in items if item.cause != t.ATTACHMENT]
            step.before = items.copy()
        estimate = _sum(items)
        if not previous or context - floor.tokens < estimate / 3:
            floor.until = index
            floor = Item(t.FLOOR, context - min(estimate, context * 9 // 10))
            step.before.append(floor)
        if not previous:
            trace.prefix_tokens = _prefix(trace, floor.tokens, _sum(listings))
        # A compaction also keeps the latest messages, without recording them again.
        summarised = step.boundary in (t.AUTO_COMPACTION, t.MANUAL_COMPACTION)
        if rest := _scale(items, estimate, context - floor.tokens):
            items = [*items, Item(t.SUMMARY if summarised else t.UNEXPLAINED, rest)]
            step.before.append(items[-1])
        step.new_tokens = _sum([item for item in items if item.cause == t.SUMMARY]) if previous else context
        held.items += items
        held.tokens = context
        previous = step


def _fit_growth(step: Step, index: int, previous: Step, held: "_Held") -> None:
    reply, before = previous.reply, step.before
    replied, arrived = _sum(reply), _sum(before)
    room = step.context_tokens - held.tokens
    missing = replied + arrived - room
    if room < 0 or (missing > max(_MISSING_TOKENS, room) and step.read_tokens < held.tokens - _MISSING_TOKENS):
        room += held.drop(missing, index, rewound=step.read_tokens > step.context_tokens - arrived * _STRETCH - 10)
    if room < 0:
        # Even the floor is larger than this context. Nothing can be said, but the sum must hold.
        before.append(Item(t.UNEXPLAINED, room))
        _scale(reply + before[:-1], replied + arrived, 0)
        step.new_tokens = room
        return
    step.new_tokens = room
    output = previous.output_tokens
    # Older clients record only a reply's opening output count.
    if replied < output * _STRETCH and output < replied * _STRETCH and arrived < (room - output) * 2:
        _scale(reply, replied, output)
        rest = _scale(before, arrived, room - output)
    else:
        rest = _scale(reply + before, replied + arrived, room)
    if rest:
        before.append(Item(t.UNEXPLAINED, rest))
    held.items += reply
    held.items += before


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


def _prefix(trace: Trace, floor_tokens: int, listing_tokens: int) -> int:
    """A request that missed the messages shows the prefix, as what it still read. Failing one, it is estimated."""
    reads = [step.read_tokens for step in trace.steps if 0 < step.read_tokens < floor_tokens * 0.9]
    return max(reads, default=max(floor_tokens - listing_tokens, floor_tokens // 3))


class _Held:
    """What the context holds above its floor, oldest first."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.tokens = 0

    def drop_all(self, index: int, unsent: list[Item]) -> None:
        for item in self.items + unsent:
            item.until = index
        self.items = []

    def drop(self, tokens: int, index: int, rewound: bool) -> int:
        """A rewind takes the newest items. Otherwise the client has cleared thinking, and then the oldest results."""
        order = deque(reversed(self.items))
        if not rewound:
            order.extendleft([item for item in order if item.cause == t.RESULT])
            order.extendleft([item for item in order if item.cause == t.THINKING])
        freed = 0
        for item in order:
            if freed < tokens and item.until == TO_THE_END:
                item.until = index
                freed += item.tokens
        self.items = [item for item in self.items if item.until == TO_THE_END]
        return freed
