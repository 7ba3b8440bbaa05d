"""What is left of the client's own total for a session once every known request is taken off it.

The total is cumulative, covers subagents and side requests, and is written only when a process ends. A fork inherits
its parent's, along with its start time. A killed process, or two at once, leave it too small.
"""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from ctxtoll.core.events import CostRecord
from ctxtoll.core.prices import NEVER, plain_model
from ctxtoll.store.ledger import Ledger

Totals = dict[str, tuple[int, int, int, int | None, int, int]]

_WRITE, _WRITE_1H = 2, 3
_SUMS = "model, sum(input), sum(output), sum(write), sum(write_1h), sum(read), sum(searches), min(fast), min(us_only)"
_KNOWN = f"""
    SELECT {_SUMS} FROM lanes JOIN {{}} ON lane = id WHERE session_id = ?1 AND at_ms < ?2 GROUP BY 1 UNION ALL
    SELECT {_SUMS} FROM events WHERE session_id = ?1 AND at_ms < ?2 AND NOT in_transcript GROUP BY 1
"""
# When a session's file begins with a compaction or with another session's response, the time of that.
_COPIED_OPENING = """
    SELECT floors.at_ms FROM floors LEFT JOIN requests USING (key) LEFT JOIN lanes ON id = lane
    WHERE floors.session_id = ?1 AND floors.agent_id = '' AND (key = '' OR lanes.session_id <> ?1)
"""
_FIRST_OWN_REQUEST = "SELECT min(first_ms) FROM quarters JOIN lanes ON id = lane WHERE session_id = ?"
_KIN = "SELECT DISTINCT session_id FROM cost_records WHERE start_ms = ? AND at_ms < ? AND session_id <> ?"


class Remainder(msgspec.Struct):
    """Of one model: input, output, write, one-hour write, read, searches. With the traits of its other requests."""

    counts: list[int] = msgspec.field(default_factory=lambda: [0] * 6)
    fast: int = 0
    us_only: int = 0


def last_cost_record(ledger: Ledger, session_id: str, before_ms: int = NEVER) -> CostRecord | None:
    row = ledger.execute(
        "SELECT * FROM cost_records WHERE session_id = ? AND at_ms < ? ORDER BY at_ms DESC", [session_id, before_ms]
    ).fetchone()
    return CostRecord(row[0], row[1], row[2], row[3], msgspec.json.decode(row[4], type=Totals)) if row else None


def _plus(have: Sequence[int | None], counts: Sequence[int | None], sign: int) -> list[int]:
    return [(one or 0) + sign * (other or 0) for one, other in zip(have, counts, strict=True)]


def own_total(ledger: Ledger, record: CostRecord) -> dict[str, Sequence[int | None]] | None:
    """By model, the total less what the session inherited. None where that cannot be known."""
    inherited = _inherited(ledger, record)
    if inherited is None or record.resumed_ms <= record.at_ms:
        return None
    own: defaultdict[str, list[int]] = defaultdict(lambda: [0] * 6)
    for totals, sign in (record.models, 1), (inherited, -1):
        for model, counts in totals.items():
            name = plain_model(model)
            own[name] = _plus(own[name], counts, sign)
    if all(counts[_WRITE_1H] is not None for totals in (record.models, inherited) for counts in totals.values()):
        return dict(own)
    return {model: [*counts[:_WRITE_1H], None, *counts[_WRITE_1H + 1 :]] for model, counts in own.items()}


def remainder_of(ledger: Ledger, record: CostRecord) -> dict[str, Remainder] | None:
    """By model, or None where the total cannot be trusted."""
    if (total := own_total(ledger, record)) is None:
        return None
    left = defaultdict(Remainder, {model: Remainder([count or 0 for count in total[model]]) for model in total})
    table = "quarters" if record.resumed_ms == NEVER else "requests"
    known = ledger.execute(_KNOWN.format(table), [record.session_id, record.resumed_ms]).fetchall()
    for model, *sums, fast, us_only in reversed(known):
        name = plain_model(model)
        left[name] = Remainder(_plus(left[name].counts, sums, -1), fast, us_only)

    is_split = all(counts[_WRITE_1H] is not None for counts in total.values())
    share_1h = sum(row[1 + _WRITE_1H] for row in known) / (sum(row[1 + _WRITE] for row in known) or 1)
    for part in left.values():
        write = part.counts[_WRITE]
        # Older clients do not split their total of writes, so it is split as the session's known writes are.
        part.counts[_WRITE_1H] = max(0, min(write, part.counts[_WRITE_1H] if is_split else round(write * share_1h)))
        if min(part.counts) < 0:
            return None
    return {model: part for model, part in left.items() if any(part.counts)}


def _inherited(ledger: Ledger, record: CostRecord) -> Totals | None:
    """The total with which the session began: nothing, or its parent's at the fork. None if that is not known."""
    session_id = record.session_id
    named = ledger.execute("SELECT at_ms, parent_id FROM forks WHERE session_id = ?", [session_id]).fetchone()
    if not (copied := named or ledger.execute(_COPIED_OPENING, [session_id]).fetchone()):
        return {}
    forked_ms = ledger.execute(_FIRST_OWN_REQUEST, [session_id]).fetchone()[0] or record.at_ms + 1
    kin = [other for (other,) in ledger.execute(_KIN, [record.start_ms, forked_ms, session_id])]
    # Unless the parent is named, a fork of a fork cannot be told from a second fork of the first session.
    parents = [other for other in kin if not named or other == named[1]]
    if len(parents) == 1 and (base := last_cost_record(ledger, parents[0], forked_ms)):
        return base.models
    # A distilled copy starts afresh, and so does the fork of a parent that had not yet written a total.
    return {} if not kin and record.start_ms > copied[0] else None
