"""A team database: how fast a push is, how fast a report is, and whether pushes at once keep the totals exact.

Each member has 100,000 requests over a year. There are 22 members, or 200 with --large. All arrive by `team push`.
"""

import json
import shutil
import sqlite3
import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

from benchmarks.harness import HISTORY_ENDS_MS, show_seconds
from ctxtoll.core.events import CostRecord, Event
from ctxtoll.core.prices import NEVER, PriceTable
from ctxtoll.core.reading import Cursor, Lane, Opening, Reading, Session
from ctxtoll.core.units import DAY_MS
from ctxtoll.store.writer import Writer
from tests.support.postgres import Team, query, running_postgres

REQUESTS = 100_000
AT_ONCE = 20
MODELS = "claude-opus-5-6", "claude-opus-5-6", "claude-sonnet-5-6", "claude-fable-5-2"
MONTH = "--since", "2026-12-02", "--until", "2026-12-31"
FIGURES = "requests", "input_tokens", "output_tokens", "cache_write_tokens", "cache_read_tokens"


def session_of(random, size):
    """A main conversation, a subagent with a fifth of the requests, some side requests and the client's total."""
    id, model = str(uuid.UUID(int=random.getrandbits(128))), random.choice(MODELS)
    at_ms = began_ms = HISTORY_ENDS_MS - random.randrange(DAY_MS, 365 * DAY_MS)
    lanes = {}
    for number in range(size):
        at_ms += int(random.expovariate(1 / 40_000))
        name, write, read = random.randbytes(12).hex(), random.randrange(3000), 30_000 + 900 * number
        row = f"msg_{name}", f"req_{name}", at_ms, random.randrange(900), 3, write, 0, read, 0, 3 + write + read
        lanes.setdefault(Lane(id, "a1" * (number > size * 0.8), "main", model, False, False), []).append(row)
    events = [
        Event(f"req_{id}{number}", True, id, at_ms, "agent_summary", model, "2.1.358", 0, 0, 9, 40, 0, 0, 9000, 0, True)
        for number in range(size // 25)
    ]
    sums = [sum(row[column] for rows in lanes.values() for row in rows) for column in (4, 3, 5, 6, 7, 8)]
    total = CostRecord(id, began_ms, at_ms, NEVER, {model: [round(1.05 * tokens) + 9 * len(events) for tokens in sums]})
    session = Session(id, f"/code/project-{random.randrange(8)}", None, None, "cli", "2.1.358", at_ms)
    openings = [Opening(lane.agent_id, rows[0], "2.1.358", "cli") for lane, rows in lanes.items()]
    return Reading(Cursor(id), session, True, True, 0, lanes, [], id, began_ms, openings, [total], events)


def first_member(bench):
    home, random, left = bench.home(), Random(1), REQUESTS
    home.run("usage")
    with closing(sqlite3.connect(home.own / "ledger.sqlite3", isolation_level=None)) as ledger:
        writer = Writer(ledger, PriceTable())
        while left:
            left -= (size := min(left, 900, int(60 * random.lognormvariate(0, 1)) + 2))
            writer.add(session_of(random, size))
        writer.commit()
    home.run("hidden")
    return home


def like(bench, first, number):
    """Another member, whose ledger has the same counts in other sessions."""
    shutil.copytree(first.own, (home := bench.home()).own)
    with closing(sqlite3.connect(home.own / "ledger.sqlite3")) as ledger, ledger:
        ledger.create_function("renamed", 1, lambda id: str(uuid.uuid5(uuid.UUID(id), str(number))))
        ledger.execute("UPDATE sessions SET id = renamed(id)")
        for table in "lanes", "floors", "cost_records", "events":
            ledger.execute(f"UPDATE {table} SET session_id = renamed(session_id)")
    return home


def crowd(bench, team, homes):
    urls = [team.member(f"crowd-{number}") for number in range(len(homes))]
    began = time.perf_counter()
    pushes = [home.start("team", "push", url) for home, url in zip(homes, urls, strict=True)]
    while not query(urls[0], "SELECT 1 FROM pushes WHERE member = 'crowd-0' LIMIT 1"):
        time.sleep(0.2)
    pushes[0].kill()
    errors = [push.communicate()[1] for push in pushes]
    assert not any(push.returncode for push in pushes[1:]), errors
    rest = homes[0].json("team", "push", urls[0])["new_requests"]
    assert 0 < rest < REQUESTS, "The kill did not come midway."
    return len(homes) * REQUESTS / (time.perf_counter() - began)


def run(bench):
    members, first = 200 if bench.large else AT_ONCE + 2, first_member(bench)
    with running_postgres("shared_buffers=1GB", "max_wal_size=4GB") as postgres:
        team = Team(postgres)

        def push(number):
            home = like(bench, first, number)
            (command := bench.ctxtoll(home, "team", "push", team.member(f"member-{number}"))).run()
            shutil.rmtree(home.path)
            return command.seconds[0]

        alone = 5 if bench.large else 2
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(push, range(AT_ONCE + alone, members)))
        rate = crowd(bench, team, [like(bench, first, number) for number in range(AT_ONCE)])
        seconds = [push(AT_ONCE + number) for number in range(alone)]

        size, lead = f"{members * REQUESTS / 1e6:g}M requests", team.member("lead", lead=True)
        totals, own = first.json("usage", "--database", lead)["totals"], first.json("usage")["totals"]
        is_exact = all(totals[figure] == members * own[figure] for figure in FIGURES)
        speed = f"{REQUESTS / statistics.median(seconds):,.0f} requests a second"
        bench.report(f"`team push` of {REQUESTS:,} requests, up to {size}", speed, target="50,000", runs=seconds)
        outcome = f"{'exact' if is_exact else 'WRONG'} totals, {rate:,.0f} requests a second"
        bench.report(f"{AT_ONCE} pushes at once, one killed and repeated", outcome, target="exact totals")

        postgres.execute(team.name, "VACUUM ANALYZE")  # As autovacuum would have, over a year.
        for report in ["usage", "daily"], ["usage", "member"], ["hidden", "--by", "member"], ["floor"]:
            command = bench.ctxtoll(first, *report, *MONTH, "--database", lead, "--json")
            [output] = bench.race(command, runs=5)
            requests = json.loads(output).get("totals", {}).get("requests")
            name = f"`{' '.join(report)}` for 30 days of {size}" + (f" ({requests:,} in range)" if requests else "")
            bench.report(name, show_seconds(command.median), target="1 s", runs=command.seconds)
        [(size_bytes,)] = query(lead, "SELECT pg_database_size(current_database())")
        bench.report(f"Team database with {size}", f"{size_bytes / 1e9:.1f} GB")
