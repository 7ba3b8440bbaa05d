"""What a replay can learn from a trace alone, without the transcript's text."""

from ctxtoll.core import trace as t
from ctxtoll.core.trace import Item, Trace
from ctxtoll.distill import rules

# Means of the field set: what is left of a call and its result, and how often and how much later a result is quoted.
_LINE_TOKENS = 85
_QUOTE_EVERY_REQUESTS, _QUOTE_AGE_REQUESTS = 5, 33


def need(holder: Item, index: int) -> None:
    if index not in holder.needed_at:
        holder.needed_at += (index,)


def mark_needed_files(trace: Trace) -> None:
    """To edit a file or read it again is to need what was last read of it or written to it."""
    holders: dict[str, Item] = {}
    for index, step in enumerate(trace.steps):
        holders.update([(item.subject, item) for item in step.before if _holds_a_file(item)])
        for call in step.reply:
            if call.tool in t.FILE_TOOLS:
                if holder := holders.get(call.subject):
                    need(holder, index)
                if _holds_a_file(call):
                    holders[call.subject] = call


def _holds_a_file(item: Item) -> bool:
    if item.cause == t.CALL:
        return item.tool == "Write"
    return item.cause == t.RESULT and item.tool == t.READ_TOOL and not item.failed


def estimate_measurements(trace: Trace) -> None:
    """Stands in for a `Measurer` where the transcript went before one saw it. The filter is given no saving."""
    mark_needed_files(trace)
    for index, step in enumerate(trace.steps):
        for item in step.before + step.reply:
            if item.cause in (t.CALL, t.RESULT) and item.tokens and rules.folds(item.tool, {}):
                item.removable = max(1 - _LINE_TOKENS / item.tokens, 0) if item.cause == t.CALL else 1
        results = [item for item in step.before if item.cause == t.RESULT]
        if results and index and not index % _QUOTE_EVERY_REQUESTS:
            need(max(results, key=lambda item: item.tokens), index + _QUOTE_AGE_REQUESTS)
