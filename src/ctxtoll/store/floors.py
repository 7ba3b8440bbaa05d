"""Each conversation's floor, and what its requests paid for those tokens."""

from msgspec import Struct

from ctxtoll.core.calendar import QUARTER_MS
from ctxtoll.core.prices import PriceTable
from ctxtoll.store.ledger import Ledger
from ctxtoll.store.settling import FLOOR, settle, unsettled
from ctxtoll.store.spend import BY_SESSION, Selection, Tally, sum_spend
from ctxtoll.store.writer import IS_LONG

_MARKED = unsettled(FLOOR)
# A fork or a distilled copy begins with a response that another session paid for, and takes over its floor.
_MARK_COPIES = f"""
    INSERT OR IGNORE INTO unsettled SELECT '{FLOOR}', session_id FROM floors
    WHERE key IN (SELECT key FROM floors WHERE session_id IN {_MARKED} AND key <> '')
"""
_MEASURE = f"""
    UPDATE floors SET (tokens, inherited) = (
        SELECT nullif(context, 0), lanes.session_id <> floors.session_id OR lanes.agent_id <> floors.agent_id
        FROM requests JOIN lanes ON id = lane WHERE requests.key = floors.key
    ) WHERE session_id IN {_MARKED}
"""
# The floor is the start of the prompt, and a prompt is billed from its start: reads, then writes, then plain input.
_SUM = f"""
    INSERT INTO floor_quarters
    SELECT session_id, subagent, at_ms - at_ms % {QUARTER_MS}, model, fast, us_only, long, min(at_ms), max(at_ms),
        count(*), sum(sent - cached), 0, sum(cached - read), sum(min(write_1h, cached - read)), sum(read), 0
    FROM (
        SELECT floors.session_id, floors.agent_id <> '' AS subagent, requests.at_ms AS at_ms, model, fast, us_only,
            {IS_LONG.replace("at_ms <", "requests.at_ms <")} AS long, write_1h, min(tokens, read) AS read,
            min(tokens, read + write) AS cached, min(tokens, read + write + input) AS sent
        FROM floors CROSS JOIN lanes USING (session_id, agent_id) CROSS JOIN requests ON lane = id
        WHERE floors.session_id IN {_MARKED} AND tokens
    ) GROUP BY 1, 2, 3, 4, 5, 6, 7
"""


class Floor(Struct, gc=False):
    session_id: str
    subagent: int
    at_ms: int
    version: str
    entrypoint: str
    project: str
    tokens: int | None
    inherited: int | None
    member: str | None = None
    machine: str | None = None


def settle_floors(ledger: Ledger) -> None:
    def work() -> None:
        for step in _MARK_COPIES, _MEASURE, f"DELETE FROM floor_quarters WHERE session_id IN {_MARKED}", _SUM:
            ledger.execute(step)

    settle(ledger, FLOOR, work)


def load_floors(ledger: Ledger, selection: Selection, is_team: bool = False) -> list[Floor]:
    """Of the conversations that began in the selection, oldest first."""
    where, parameters = selection.as_sql()
    rows = ledger.execute(
        "SELECT session_id, CASE agent_id WHEN '' THEN 0 ELSE 1 END, at_ms, "
        "coalesce(nullif(floors.version, ''), sessions.version, ''), "
        "coalesce(nullif(floors.entrypoint, ''), sessions.entrypoint, ''), coalesce(project, ''), tokens, inherited"
        f"{', member, machine' * is_team} FROM floors JOIN sessions ON sessions.id = session_id "
        f"WHERE {where} ORDER BY at_ms, session_id",
        parameters,
    )
    return [Floor(*row) for row in rows.fetchall()]


def sum_floor_spend(ledger: Ledger, prices: PriceTable, selection: Selection) -> dict[tuple[str, int], Tally]:
    """By session and by whether it was subagents that paid. Subagents all count under an empty session id."""
    session = f"CASE subagent WHEN 0 THEN {BY_SESSION} ELSE '' END"
    return sum_spend(ledger, prices, selection, session, "subagent", sums="floor_quarters")


def floor_toll(ledger: Ledger, prices: PriceTable, selection: Selection) -> float:
    """What one more token in every main conversation's floor would have cost over the selected requests."""
    settle_floors(ledger)
    tokens = dict(ledger.execute("SELECT session_id, tokens FROM floors WHERE agent_id = ''"))
    spend = sum_floor_spend(ledger, prices, selection)
    return float(sum(tally.priced_usd / tokens[session] for (session, agent), tally in spend.items() if not agent))
