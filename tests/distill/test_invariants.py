"""What must hold of every copy: of generated sessions, of each client version's, and of real ones."""

import shutil
import statistics
import uuid
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxtoll.distill.session import distill
from tests.distill.sessions import THOUGHT, check_copy, content_of, image, numbered, records_of, respond, text, use
from tests.support.data import shared_paths
from tests.support.home import NOON, prompt

LEVELS = ("deep", "basic", "images")

said = st.text(st.sampled_from('ab \n"\\é\u2028\ud83d'), min_size=1, max_size=8)
output = st.one_of(said, st.builds(numbered, said, st.sampled_from([12, 80, 900])))
call = st.tuples(
    st.sampled_from(["Read", "Bash", "Edit", "Agent", "TodoWrite", "mcp__db__query"]),
    st.one_of(output, output.map(lambda words: [text(words), image()])),
    st.booleans(),
    output,
)
part = st.one_of(st.just(THOUGHT), said, call, call)
step = st.one_of(
    st.tuples(st.just("respond"), st.lists(part, min_size=1, max_size=5), st.sampled_from([reversed, list])),
    st.tuples(st.just("respond"), st.lists(call, min_size=1, max_size=2), st.just(list)),
    st.tuples(
        st.sampled_from(["prompt", "rewind", "compact", "progress", "nudge", "typed", "unknown"]),
        said,
        st.integers(0, 9),
    ),
)


def play(session, steps):
    session.add(prompt("Begin.", uuid="first"))
    ends, latest = ["first"], []
    for kind, value, choice in steps:
        name = str(uuid.uuid4())
        if kind == "respond":
            parts = [use(*one[:3], prompt=one[3]) if isinstance(one, tuple) else one for one in value]
            latest = [record["uuid"] for record in respond(session, *parts, order=choice)]
            ends.append(latest[-1])
            continue
        if kind == "prompt":
            session.add(prompt([text(value), image()] if choice < 2 else value))
        elif kind == "rewind":
            session.add(prompt(value, parentUuid=ends[choice % len(ends)]))
        elif kind == "compact":
            details = {"preservedMessages": {"anchorUuid": name, "uuids": latest}} if latest else {}
            boundary = {"type": "system", "subtype": "compact_boundary", "compactMetadata": details}
            session.add({**boundary, "parentUuid": None, "timestamp": NOON})
            session.add(prompt(value, uuid=name, isCompactSummary=True), prompt("After the summary."))
            ends = [name]
        elif kind == "typed":
            session.add({"type": "attachment", "attachment": {"type": "queued_command", "prompt": value}})
        elif kind == "nudge":
            session.add({"type": "attachment", "attachment": {"type": "task_reminder"}, "timestamp": NOON})
        else:
            session.add({"type": kind, "data": value, "timestamp": NOON})
        latest = []
    return session.add(prompt("The end."))


@settings(max_examples=30)
@given(steps=st.lists(step, min_size=4, max_size=25))
def test_any_session_keeps_its_words_links_and_pairs(home, steps):
    session = play(home.session(), steps)
    for level in LEVELS:
        check_copy(session.path, distill(str(session.path), level))


@settings(max_examples=30)
@given(steps=st.lists(step, min_size=4, max_size=25), level=st.sampled_from(LEVELS))
def test_a_second_distillation_changes_nothing(home, steps, level):
    first = distill(str(play(home.session(), steps).path), level)
    second = distill(first.path, level)
    check_copy(first.path, second)
    assert list(map(content_of, records_of(second.path))) == list(map(content_of, records_of(first.path)))


values = st.recursive(
    st.one_of(
        st.none(), st.booleans(), st.integers(), said, st.sampled_from(["a", "image", "tool_use", "tool_result"])
    ),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(st.sampled_from(["type", "id", "content", "text", "source", "input", "usage", "uuids"]), inner),
    ),
    max_leaves=8,
)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=30)
@given(steps=st.lists(step, min_size=4, max_size=10), data=st.data())
def test_fields_of_any_shape_are_survived(home, steps, data):
    records = records_of(play(home.session(), steps).path)
    for _ in range(12):
        holder, key = data.draw(st.sampled_from([place for record in records[1:] for place in places(record)]))
        holder[key] = data.draw(st.one_of(values, st.sampled_from([record.get("uuid") for record in records])))
    session = home.session()
    session.add(*(session.line({"parentUuid": None} | record) for record in records))
    for level in LEVELS:
        assert b"Begin." in Path(distill(str(session.path), level).path).read_bytes()


@pytest.mark.parametrize("scenario", shared_paths("client/transcripts/*/*"))
def test_sessions_of_each_client_version(home, scenario):
    shutil.copytree(scenario / "config" / "projects", home.claude / "projects", copy_function=shutil.copyfile)
    for folder in (home.claude / "projects").iterdir():
        folder.chmod(0o700)
    sessions = [path for path in home.claude.glob("projects/*/*-*-*.jsonl") if path.stat().st_size]
    spent = home.totals()
    for path in sessions:
        for level in LEVELS:
            check_copy(path, distill(str(path), level))
    assert sessions
    assert home.totals() == spent


def test_field_sessions_lose_most_of_their_context_and_none_of_their_words(home, field):
    savings = []
    for path in field.glob("projects/*/*.jsonl"):
        source = shutil.copyfile(path, home.path / path.name)
        check_copy(source, report := distill(str(source)))
        if report.tokens_before > 100_000:
            savings.append(1 - report.tokens_after / report.tokens_before)
    assert statistics.median(savings) > 0.55
