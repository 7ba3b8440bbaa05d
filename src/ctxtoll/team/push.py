"""Sending the sessions that are new or have changed. The database remembers what it has, so no state is kept here."""

from concurrent.futures import Future, ThreadPoolExecutor

from msgspec.structs import astuple

from ctxtoll.core.prices import PriceTable
from ctxtoll.store.ledger import Ledger
from ctxtoll.team.database import open_team
from ctxtoll.team.merge import Merged, Merger
from ctxtoll.team.outgoing import Batch, changed_sessions, label

# PostgreSQL gives a connection one core, and the merging is most of a push.
_CONNECTIONS = 2


def load_digests(url: str, machine: str) -> dict[str, str]:
    query = "SELECT session_id, digest FROM pushes WHERE member = (SELECT me()) AND machine = %s"
    with open_team(url) as connection:
        return dict(connection.execute(query, [label(machine)]).fetchall())


def push(ledger: Ledger, prices: PriceTable, url: str, machine: str) -> Merged:
    """A kill leaves whole batches behind, and the next push sends the rest."""

    def send(batch: Batch) -> Merged:
        with open_team(url) as connection:
            return Merger(connection, machine).add_sessions(batch)

    sent: list[Future[Merged]] = []
    with ThreadPoolExecutor(_CONNECTIONS) as senders:
        for batch in changed_sessions(ledger, prices, load_digests(url, machine)):
            if len(sent) >= _CONNECTIONS:
                sent[-_CONNECTIONS].result()  # Read no further ahead than can be sent, nor past a failure.
            sent.append(senders.submit(send, batch))
    return Merged(*map(sum, zip(*(astuple(future.result()) for future in sent), strict=True)))
