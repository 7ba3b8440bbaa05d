"""Setting up, who sees what, and a database that cannot be used."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.prices import PriceTable
from ctxtoll.reports.floor import floor_report
from ctxtoll.reports.hidden import hidden_report
from ctxtoll.reports.usage import usage
from tests.support.home import ago, response
from tests.support.otlp import cost_state, event, free_port, hear
from tests.support.postgres import PASSWORD, query
from tests.team.machines import another, on_team, push, requests_by


@pytest.fixture
def urls(home, team):
    """Ana has rows in every table, and Ben has a session of two requests."""
    urls = {name: team.member(name, lead=name == "lead") for name in ("ana", "ben", "lead")}
    home.session("ana-session", "/code/ana-project").add(response(read=5000), cost_state(2000, 200, read=5000))
    hear(event("agent_summary", "ana-session"))
    push(home, urls["ana"], "ana-laptop")
    (other := another(home, "ben")).session().add(response(read=9000), response())
    push(other, urls["ben"], "server")
    return urls


def test_from_an_empty_database_to_reports_by_member_and_machine(home, postgres):
    owner = postgres.url(postgres.new_database())
    home.session().add(response(read=5000), cost_state(20, 100, read=5000))
    assert "team init" in home.run("team", "push", owner, status=1).stderr
    assert "is ready" in home.run("team", "init", owner).stdout
    url = home.run("team", "add-member", owner, "ana").stdout.strip()
    assert PASSWORD not in url
    home.run("team", "push", "--machine", "desk", env={"CTXTOLL_TEAM_URL": url})
    assert "up to date" in home.run("team", "init", owner).stdout
    for report in ["usage", "member"], ["floor"], ["hidden", "--by", "member"]:
        assert "ana" in home.run(*report, "--machine", "desk", "--database", owner).stdout
    assert "--database" in home.run("usage", "member", status=1).stderr


def test_a_member_reads_only_their_own_rows_and_a_lead_reads_all(team, urls):
    assert requests_by(urls["ben"], "member") == {"ben": 2}
    assert requests_by(urls["lead"], "member") == requests_by(team.url, "member") == {"ana": 1, "ben": 2}
    tables = query(team.url, "SELECT table_name FROM information_schema.tables WHERE table_schema = 'ctxtoll'")
    for (table,) in set(tables) - {("prices",), ("schema_version",)}:
        everything = f"SELECT r::text FROM {table} r"
        assert "ana" in str(query(urls["lead"], everything)), table
        assert "ana" not in str(query(urls["ben"], everything)), table


@pytest.mark.parametrize("writer", ["ben", "lead"])
def test_nobody_writes_anothers_rows(urls, writer):
    import psycopg

    for table in "pushes", "lanes", "requests", "openings", "totals", "events":
        assert query(urls[writer], f"DELETE FROM {table} WHERE member = 'ana'") == 0
        assert query(urls[writer], f"UPDATE {table} SET member = '{writer}' WHERE member = 'ana'") == 0
    forged = "INSERT INTO pushes VALUES ('s', 'ana', 'm', '', '', '', 0, '')"
    for statement in forged, "DELETE FROM quarters", "UPDATE members SET member = 'x'", "DELETE FROM schema_version":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            query(urls[writer], statement)


def test_settling_with_the_owners_rights_deletes_nobody_elses_request(team, urls):
    query(
        urls["lead"],
        """INSERT INTO pushes SELECT session_id, 'lead', machine, project, '', '', last_ms, digest FROM pushes;
        INSERT INTO requests SELECT 0, at_ms, 0, 0, 0, 0, 0, 0, 0, 'lead', key, session_id, request_id FROM requests;
        SELECT settle(ARRAY(SELECT id::text FROM sessions))""",
    )
    assert requests_by(team.url, "member") == {"ana": 1, "ben": 2}


def test_every_table_view_and_function_keeps_to_row_level_security(team):
    ours = "relnamespace = 'ctxtoll'::regnamespace"
    open_tables = f"SELECT relname FROM pg_class WHERE {ours} AND relkind = 'r' AND NOT relrowsecurity ORDER BY 1"
    assert query(team.url, open_tables) == [("prices",), ("schema_version",)]
    views = f"SELECT DISTINCT reloptions FROM pg_class WHERE {ours} AND relkind IN ('v', 'm')"
    assert query(team.url, views) == [(["security_invoker=true"],)]
    functions = (
        "SELECT proname, proconfig[1] FROM pg_proc WHERE pronamespace = 'ctxtoll'::regnamespace AND {} ORDER BY 1"
    )
    pinned = "search_path=ctxtoll, pg_temp"
    assert query(team.url, functions.format("prosecdef")) == [("hold", pinned), ("settle", pinned)]
    assert query(team.url, functions.format("has_function_privilege('public', oid, 'EXECUTE')")) == []


def test_a_reader_is_told_why_a_report_shows_less_than_expected(urls):
    from ctxtoll.reports.team import team_notes

    assert on_team(urls["lead"], team_notes, member="ana", machine="server") == []
    [own_rows] = on_team(urls["ben"], team_notes)
    assert "only the rows of ben" in own_rows
    [misspelt] = on_team(urls["lead"], team_notes, member="Ana")
    assert "Nothing is from the member 'Ana'" in misspelt


def test_reports_group_and_filter_by_member_and_machine(urls):
    floors = on_team(urls["lead"], floor_report)
    assert [(spread.key, spread.median_tokens) for spread in floors.by_member] == [("ben", 9010), ("ana", 5010)]
    assert [spread.key for spread in floors.by_machine] == ["server", "ana-laptop"]
    groups = on_team(urls["lead"], hidden_report, "machine").groups
    assert {group.key: len(group.rows) for group in groups} == {"ana-laptop": 2, "server": 0}
    assert on_team(urls["lead"], usage, "daily", member="ben").totals.requests == 2
    assert on_team(urls["lead"], usage, "daily", project="/elsewhere/ana-project").totals.requests == 1


def test_the_view_adds_up_to_the_reports(urls):
    sums = dict(query(urls["lead"], "SELECT hidden, sum(cost_usd) FROM ctxtoll.spend GROUP BY 1"))
    totals = on_team(urls["lead"], hidden_report).totals
    assert sums == pytest.approx({False: totals.visible_usd, True: totals.hidden_usd})


def test_adding_a_member_takes_over_no_role_and_ends_no_url_unasked(postgres, team):
    from ctxtoll.team.admin import add_member

    postgres.execute("postgres", f"CREATE ROLE {team.name}_app LOGIN")
    old = team.member("Zoë.k@example.com", lead=True)
    for name, reason in (
        ("app", "not ctxtoll's"),
        ("Zoë.k@example.com", "already"),
        ("a b", "not a"),
        ("x" * 70, "over"),
    ):
        with pytest.raises(CtxtollError, match=reason):
            add_member(team.url, name)
    new = add_member(team.url, "Zoë.k@example.com", replace=True)
    assert query(new, "SELECT me(), reads_all()") == [("Zoë.k@example.com", False)]
    with pytest.raises(CtxtollError, match="authentication failed"):
        requests_by(old, "daily")


def test_a_lead_of_one_database_is_nobody_in_another(postgres, team):
    other = type(team)(postgres)
    with pytest.raises(CtxtollError, match="permission denied"):
        requests_by(
            team.member("lead", lead=True)
            .replace(f"/{team.name}", f"/{other.name}")
            .replace(f"//{other.name}", f"//{team.name}"),
            "daily",
        )


def test_a_password_may_come_as_libpq_allows(home, postgres, team, monkeypatch):
    bare = team.url.replace(f":{PASSWORD}", "")
    (file := home.path / "pgpass").write_text(f"127.0.0.1:{postgres.port}:*:boss:{PASSWORD}\n", encoding="utf-8")
    file.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(file))
    assert requests_by(bare, "daily") == {}
    file.write_text("", encoding="utf-8")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert requests_by(bare, "daily") == {}


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://boss:hunter2@127.0.0.1:{closed}/x",
        "postgresql://boss:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://boss:a@hunter2@127.0.0.1:{port}/x",
        "postgresql://127.0.0.1:{port}/hunter2@127.0.0.1/x",
        "postgresql://boss:hunter2%zz@127.0.0.1:{port}/x",
        "postgresq://boss:hunter2@127.0.0.1:{port}/x",
        "postgresql://boss:hunter2@127..0.1:{port}/x",
        "postgresql://boss:hunter2@127.0.0.1:99999999999999999999/x",
        "postgresql://boss:hunter2@127.0.0.1:{closed}/x?connect_timeout=soon",
        "host=127.0.0.1 port={port} password=a hunter2",
    ],
)
def test_no_error_holds_the_password(postgres, url):
    with pytest.raises(CtxtollError) as caught:
        requests_by(url.format(port=postgres.port, closed=free_port()), "daily")
    assert "hunter2" not in f"{caught.value} {caught.value.hint}"
    assert caught.value.hint


def test_a_full_database_loses_nothing(home, team):
    home.session().add(response())
    query(
        team.url,
        """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE disk_full USING MESSAGE = ''No space left on device''; END';
        CREATE TRIGGER no_room AFTER INSERT ON quarters EXECUTE FUNCTION no_room()""",
    )
    assert "out of space" in home.run("team", "push", team.url, status=1).stderr
    query(team.url, "DROP FUNCTION no_room CASCADE")
    assert push(home, team.url).new_requests == 1


def test_a_newer_schema_is_refused_and_left_alone(home, team):
    from ctxtoll.team.admin import init

    home.session().add(response())
    query(team.url, "UPDATE schema_version SET version = 99")
    for action in (
        lambda: push(home, team.url),
        lambda: init(team.url, PriceTable()),
        lambda: requests_by(team.url, "daily"),
    ):
        with pytest.raises(CtxtollError, match="newer ctxtoll"):
            action()
    assert query(team.url, "SELECT version, (SELECT count(*) FROM requests) FROM schema_version") == [(99, 0)]


def test_an_older_schema_is_migrated(home, postgres, monkeypatch):
    from ctxtoll.team import admin

    url = postgres.url(postgres.new_database())
    with monkeypatch.context() as older:
        older.setattr(admin, "MIGRATIONS", admin.MIGRATIONS[:-1])
        older.setattr(admin, "_save_prices", lambda *_: None)
        admin.init(url, PriceTable())
    home.session().add(response())
    with pytest.raises(CtxtollError, match="older schema"):
        push(home, url)
    admin.init(url, PriceTable())
    assert push(home, url).new_requests == 1


def test_local_use_needs_neither_psycopg_nor_the_database(home):
    def without_psycopg(*arguments):
        program = "import sys; sys.modules['psycopg'] = None; from ctxtoll.cli import main; main()"
        return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=False)

    url = f"postgresql://127.0.0.1:{free_port()}/x"
    home.configure(f'[team]\nurl = "{url}"')
    home.session().add(response())
    for arguments in ["usage"], ["hidden"], ["floor"], ["--help"]:
        assert without_psycopg(*arguments).returncode == 0
    for arguments in ["team", "push"], ["usage", "--database", url], ["enable", "team"]:
        assert "pip install 'ctxtoll[team]'" in without_psycopg(*arguments).stderr


def test_the_manuals_sql_works(home, team, urls):
    manual = (Path(__file__).parents[2] / "docs" / "team.md").read_text(encoding="utf-8")
    last_heard, for_grafana, partitioning = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert [(name, bool(at)) for name, at in query(urls["lead"], last_heard)] == [
        ("lead", False),
        ("ana", True),
        ("ben", True),
    ]
    query(team.url, partitioning.replace('"spend:', f'"{team.name}:'))
    home.session().add(response(at=ago(60)))
    assert push(home, urls["ana"], "desk").new_requests == 1
    assert requests_by(urls["lead"], "member") == {"ana": 2, "ben": 2}
    assert query(urls["ben"], "SELECT DISTINCT member FROM requests") == [("ben",)]
    assert query(urls["lead"], for_grafana)[-1][1:3] == ("ana", pytest.approx(0.00204))
