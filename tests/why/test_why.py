import json
import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxtoll.core import trace as t
from ctxtoll.core.fit import fit
from ctxtoll.files.zstd import zstd
from ctxtoll.ingest.history import use_history
from ctxtoll.reports.query import Query
from ctxtoll.reports.treemap import treemap
from ctxtoll.reports.why.habits import conduct_by_session, in_use
from ctxtoll.reports.why.timeline import timeline
from ctxtoll.store.spend import Selection
from tests.support.data import shared_paths
from tests.support.home import prompt, response
from tests.why.talk import OUTPUT, READ, WRITE, Talk, explain, replayed, text_of


def total(rows):
    return sum(row.cost_usd for row in rows.values())


def test_a_result_costs_its_write_and_every_read_that_follows(home):
    talk = Talk(home.session()).type().call("Read", 20_000, file_path="/shop/schema.sql")
    for _ in range(50):
        talk.say().type()
    rows = explain()
    assert rows["Read results"].cost_usd == pytest.approx(20_025 * (WRITE + 49 * READ), rel=1e-3)
    assert rows["floor"].cost_usd == pytest.approx(20_000 * (WRITE + 50 * READ), rel=1e-3)
    assert "unexplained" not in rows
    assert total(rows) == pytest.approx(home.totals().cost_usd)


def test_thinking_is_paid_as_output_and_then_carried(home):
    Talk(home.session()).type().say(thinking=5000).type().say().type().say()
    assert explain()["thinking"].cost_usd == pytest.approx(5000 * (OUTPUT + WRITE + READ), rel=2e-3)


def test_growth_that_no_text_accounts_for_is_unexplained(home):
    talk = Talk(home.session()).type().say().type()
    talk.context += 30_000
    talk.say()
    assert explain()["unexplained"].tokens == pytest.approx(30_000, abs=40)


def test_rebuilds_have_their_reasons(home):
    talk = Talk(home.session()).type().loop(3).say().wait(400).type()
    idle = talk.context - 10
    talk.say().type()
    talk.model, talk.cached = "claude-opus-5-5", 0
    talk.say().type()
    talk.cached = 0
    talk.say().type("<command-name>/exit</command-name>")
    talk.cached = 0
    talk.say().compact().say()
    rows = explain()
    for reason in "idle", "model switch", "unknown", "client restart":
        assert rows[f"cache rebuild: {reason}"].cost_usd == pytest.approx(idle * (WRITE - READ), rel=2e-3)
    assert rows["cache rebuild: compaction"].cost_usd == pytest.approx(10_000 * (WRITE - READ), rel=1e-3)
    assert rows["compaction summaries"].cost_usd == pytest.approx(3005 * WRITE, rel=1e-3)


def test_the_floor_report_adds_the_first_prompt_and_the_floors_part_of_rebuilds(home):
    Talk(home.session()).type().say().wait(400).type().say()
    first_prompt_usd, rebuild_usd = 7 * (WRITE + READ), 20_007 * (WRITE - READ)
    assert home.json("floor")["cost_usd"] == pytest.approx(explain()["floor"].cost_usd + first_prompt_usd + rebuild_usd)


def test_a_pause_within_the_hour_is_not_idle_on_the_hour_cache(home):
    talk = Talk(home.session(), hour=True).type().say().wait(900).type()
    talk.cached = 0
    talk.say()
    assert [key for key in explain() if "rebuild" in key] == ["cache rebuild: unknown"]


def test_a_result_stops_costing_at_a_compaction_or_a_rewind(home):
    Talk(home.session()).type().call("Read", 9000, file_path="/a").say().compact().loop(20, 100)
    talk = Talk(home.session()).type().call("Read", 5000, file_path="/kept").say()
    before = talk.context, talk.cached
    talk.type().call("Read", 9000, file_path="/rewound").say()
    talk.context, talk.cached = before
    talk.type().loop(20, 100)
    rows = explain("file")
    assert rows["/a"].cost_usd == pytest.approx(9000 * WRITE, rel=0.05)
    assert rows["/rewound"].cost_usd == pytest.approx(9000 * WRITE, rel=0.05)
    assert rows["/kept"].cost_usd == pytest.approx(5000 * (WRITE + 22 * READ), rel=0.05)


def busy_session(home):
    session = home.session()
    talk = Talk(session).type("<command-name>/review</command-name>")
    for _ in range(3):
        talk.call("Read", 1000, file_path="/shop/schema.sql")
    talk.call("Edit", "ok", file_path="/shop/schema.sql", old_string="hunter2")
    talk.call("Bash", 4000, failed=True, command="cd app && pytest --password hunter2")
    talk.call("mcp__jira__search", 2000, query="hunter2").call("Skill", "ok", skill="pdf")
    talk.call("Agent", "hunter2", subagent_type="Explore", prompt="hunter2").wait(400).type("hunter2").say("hunter2")
    helper = session.agent("a1")
    Talk(helper, floor=8000).wait(7).type().call("Grep", 3000, pattern="x").say()
    helper.path.with_suffix(".meta.json").write_text('{"agentType": "Explore"}', encoding="utf-8")
    return session


def test_each_grouping_names_its_culprits(home):
    busy_session(home)
    schema = explain("file")["/shop/schema.sql"]
    assert (schema.reads, schema.calls) == (3, 4)
    assert list(explain("command")) == ["pytest", "(everything else)"]
    assert list(explain("mcp")) == ["jira", "(everything else)"]
    assert explain("tool")["Grep"].calls == 1
    assert list(explain("agent")) == ["main conversation", "Explore"]
    used = use_history(lambda history: in_use(history, Query()))
    assert (used.mcp_servers, used.skills, used.agent_types) == ({"jira": 1}, {"review": 1, "pdf": 1}, {"Explore": 1})
    assert used.tools == {"Read": 3, "Edit": 1, "Bash": 1, "Skill": 1, "Agent": 1, "Grep": 1}
    (conduct,) = use_history(lambda history: conduct_by_session(history, Selection())).values()
    assert (conduct.tool_calls, conduct.failed_calls, conduct.repeated_reads) == (9, 1, 2)


def test_tree_and_timeline_add_up(home):
    session = busy_session(home)
    tree = use_history(lambda history: treemap(history, Query()).tree)
    assert sum(branch.cost_usd for branch in tree) == pytest.approx(home.totals().cost_usd)
    assert all(sum(c.cost_usd for c in b.children) == pytest.approx(b.cost_usd) for b in tree if b.children)
    line = use_history(lambda history: timeline(history, Query(), session.id))
    heights = [sum(column) for column in zip(*(band.tokens for band in line.bands), strict=True)]
    assert heights == [point.context_tokens for point in line.points]
    assert [(mark.point, mark.kind, mark.detail) for mark in line.marks] == [
        (7, "subagent", "Explore"),
        (8, "cold start", "idle"),
    ]


def test_what_was_learned_outlives_the_transcript_and_holds_no_text(home):
    session = busy_session(home)
    before = explain()
    home.run("replay")
    for path in home.claude.rglob("*.jsonl"):
        path.unlink()
    assert explain() == before
    assert "Context over time" in home.run("why", session.id).stdout
    ledger = sqlite3.connect(home.own / "ledger.sqlite3")
    stored = b"".join(zstd.decompress(body) for (body,) in ledger.execute("SELECT body FROM traces"))
    ledger.close()
    assert b"schema.sql" in stored
    assert b"hunter2" not in stored + (home.own / "ledger.sqlite3").read_bytes()


def test_requests_whose_transcript_went_unread_are_still_counted(home):
    session = home.session()
    Talk(session).type().say()
    spent = home.totals().cost_usd
    session.path.unlink()
    assert {key: row.cost_usd for key, row in explain().items()} == {"transcript gone": pytest.approx(spent)}


def test_new_lines_and_new_prices_show_in_a_repeat(home):
    talk = Talk(home.session()).type().say()
    assert "Read results" not in explain()
    talk.type().loop(2)
    before = explain()["Read results"].cost_usd
    home.configure('[prices."claude-opus-5-6"]\nwrite_5m = 10\n')
    assert explain()["Read results"].cost_usd == pytest.approx(2 * before)


def test_a_period_gets_only_what_was_paid_within_it(home):
    Talk(home.session(), hour=True).type().call("Read", 9000, file_path="/a").say().wait(
        86_400
    ).type().say().type().say()
    rows = explain(since="2026-12-02")
    assert rows["Read results"].cost_usd == pytest.approx(2 * 9025 * READ, rel=1e-3)
    assert total(rows) == pytest.approx(home.json("usage", "--since", "2026-12-02")["totals"]["cost_usd"])
    assert total(explain()) == pytest.approx(home.totals().cost_usd)


def test_a_fork_carries_its_parents_reads_without_counting_them_again(home):
    talk = Talk(home.session()).type().call("Read", 9000, file_path="/a").say()
    talk.transcript = home.session().add(*talk.records)
    talk.wait(60).type().say()
    assert explain("file")["/a"].reads == 1
    assert explain(session=talk.transcript.id)["Read results"].cost_usd == pytest.approx(9025 * READ, rel=1e-3)


def test_rows_repeated_after_a_distillation_count_once(home):
    talk = Talk(home.session()).type().call("Read", 9000, file_path="/old").call("Read", 3000, file_path="/kept")
    opening, _, _, call, result = talk.records
    zeroed = call | {"message": call["message"] | {"usage": {"cache_creation": {"ephemeral_5m_input_tokens": 900}}}}
    talk.transcript.add(
        {"type": "system", "subtype": "compact_boundary", "timestamp": talk.at}, opening, zeroed, result
    )
    talk.context, talk.cached = talk.context - 9080, 20_000
    talk.say().type().say()
    rows, files = explain(), explain("file")
    assert (files["/kept"].reads, files["/kept"].tokens) == (1, pytest.approx(3085, abs=10))
    assert rows["cache rebuild: distillation"].tokens == pytest.approx(3090, abs=20)
    assert "compaction summaries" not in rows


def test_an_image_is_sized_by_its_pixels_and_a_reminder_is_not_typed(home):
    talk = Talk(home.session()).type().say()
    png = "iVBORw0KGgoAAAANSUhEUgAAA+gAAALuCAIAAAAA" + "A" * 200_000  # 1000 × 750
    talk.transcript.add(
        prompt([{"type": "image", "source": {"type": "base64", "data": png}}]),
        {"type": "attachment", "attachment": {"type": "nested_memory"}, "rendered": [{"content": text_of(500)}]},
    )
    talk.context += 1520
    talk.say()
    rows = explain()
    assert (rows["images"].tokens, rows["reminders and attachments"].tokens) == pytest.approx((1000, 520), abs=15)


def test_a_file_saved_by_an_editor_gives_the_same_rows(home):
    session = busy_session(home)
    clean = explain()
    session.path.write_bytes(b"\xef\xbb\xbf" + session.path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert explain() == clean


def test_an_unpriced_model_is_unknown_and_not_free(home):
    Talk(home.session(), model="claude-next").type().say()
    report = home.json("why")
    assert {report["totals"]["cost_usd"], *(row["cost_usd"] for row in report["rows"])} == {None}
    assert "?" in home.run("why").stdout


def test_habits(home):
    Talk(home.session(), floor=30_000).type().loop(41, 3915)
    for floor in 10_000, 20_000, 40_000:
        Talk(home.session(), floor=floor).type().say()
    habits = home.json("why", "--habits")["habits"]
    assert habits["median_starting_tokens"] == 25_007
    assert habits["growth_tokens_per_request"] == pytest.approx(4000, rel=0.01)
    assert habits["mean_context_tokens"] == pytest.approx((41 * 110_000 + 70_000) / 44, rel=0.01)
    assert habits["share_of_sessions_past_150k"] == 0.25
    assert (habits["typed_tokens"], habits["reread_tokens"]) == (28, home.totals().cache_read_tokens)
    assert habits["top_tenth_share_of_spend"] == pytest.approx(0.84, abs=0.01)
    assert "25k" in home.run("why", "--habits").stdout


def test_screens_fit_a_narrow_terminal_and_keep_names_as_text(home):
    session = busy_session(home)
    Talk(home.session()).type().call("Read", 900, file_path="/[red]\x1b[2Jx").say()
    for arguments in ["--by", "file"], [session.id], ["--habits"]:
        screen = home.run("why", *arguments, env={"COLUMNS": "44"}).stdout
        assert "\x1b" not in screen
        assert max(map(len, screen.splitlines())) <= 44
    assert "* 1 cold start" in home.run("why", session.id).stdout
    assert "No session matches" in home.run("why", "nothing", status=1).stderr


@given(
    st.lists(
        st.tuples(st.integers(1, 50_000), st.lists(st.integers(0, 9000), max_size=4), st.integers(0, 5)), min_size=1
    )
)
def test_fitted_items_add_up_to_every_context(script):
    causes = [t.THINKING, t.RESULT, t.SUMMARY, t.ATTACHMENT]
    steps = []
    for context, sizes, mode in script:
        before, reply = [*map(t.Item, causes, sizes)], [t.Item(t.THINKING, size // 3) for size in sizes[:2]]
        boundary = {0: t.AUTO_COMPACTION, 1: t.DISTILLATION}.get(mode, "")
        steps.append(
            t.Step("", 0, "", before, reply, boundary, False, False, context, context * (mode % 2), sum(sizes))
        )
    fit(t.Trace("", steps=steps))
    assert all(item.tokens >= 0 for step in steps for item in step.before + step.reply)
    held = []
    for index, step in enumerate(steps):
        held = [item for item in held + step.before if item.until != index]
        assert sum(item.tokens for item in held) == step.context_tokens
        held += step.reply


COUNT = st.sampled_from([0, 3, 900, 40_000, 300_000])
BLOCK = st.sampled_from(
    [
        {"type": "text", "text": "word " * 300},
        {"type": "thinking", "signature": "s" * 900},
        {"type": "tool_use", "id": "a", "name": "Read", "input": {"file_path": 7}},
        {"type": "tool_use", "id": "b", "name": "Bash", "input": "\ud83d"},
        {"type": "tool_result", "tool_use_id": "a", "content": ["odd", {"type": "image", "source": {}}]},
        {"type": "advisor_tool_result", "content": {"type": "new"}},
    ]
)
RECORD = st.one_of(
    st.builds(
        response, COUNT, COUNT, COUNT, COUNT, id=st.sampled_from("abcdefgh"), content=st.lists(BLOCK, max_size=3)
    ),
    st.builds(prompt, st.lists(BLOCK, max_size=3), isCompactSummary=st.booleans()),
    st.just({"type": "system", "subtype": "compact_boundary"}),
)


@settings(max_examples=100)
@given(st.lists(RECORD, max_size=14))
def test_rows_add_up_and_a_replay_runs_whatever_the_transcript_holds(home, records):
    session = home.session()
    session.add(response(), *json.loads(json.dumps(records).replace('"id": "', f'"id": "{session.id}')))
    assert explain(session=session.id)
    report, policies = replayed(session.id)
    assert report.sessions + len(report.left_out) == 1
    assert 0 <= policies["foresight"].cost_usd <= policies["best"].cost_usd <= policies["default"].cost_usd + 1e-6


@pytest.mark.parametrize("folder", shared_paths("cases/*") + shared_paths("client/transcripts/*/*/config"))
def test_real_transcripts_are_explained_in_full(home, monkeypatch, folder):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder))
    rows = explain()
    assert "transcript gone" not in rows
    assert sum(row.cost_usd or 0 for row in rows.values()) == pytest.approx(home.totals().cost_usd or 0)


def test_little_of_the_field_set_is_unexplained(home, monkeypatch, field):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(field))
    rows = explain()
    assert total(rows) == pytest.approx(home.totals().cost_usd)
    assert rows["unexplained"].cost_usd + rows["cache rebuild: unknown"].cost_usd < 0.1 * total(rows)
