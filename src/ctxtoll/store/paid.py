"""Single requests of chosen sessions, in the order in which they were paid for."""

import json
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ctxtoll.store.ledger import Ledger
from ctxtoll.store.writer import IS_LONG


class Paid(Struct, frozen=True, gc=False):
    at_ms: int
    session_id: str
    agent_id: str
    model: str
    fast: bool
    us_only: bool
    long: bool
    output: int
    write: int
    write_1h: int
    read: int
    context: int


def paid_requests(ledger: Ledger, session_ids: Iterable[str]) -> Iterator[Paid]:
    """An advisor's requests are left out: they are no step of the conversation."""
    rows = ledger.execute(
        f"SELECT at_ms, session_id, agent_id, model, fast, us_only, {IS_LONG}, output, write, write_1h, read, context "
        "FROM lanes CROSS JOIN requests ON lane = lanes.id "
        "WHERE session_id IN (SELECT value FROM json_each(?)) AND key NOT LIKE '%/advisor/%' ORDER BY at_ms",
        [json.dumps(list(session_ids))],
    )
    return (Paid(*row) for row in rows)
