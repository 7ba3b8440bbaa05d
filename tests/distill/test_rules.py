"""What each kind of content becomes."""

import json

import pytest

from ctxtoll.core.tokens import image_tokens, text_tokens
from ctxtoll.distill import rules
from ctxtoll.distill.recall import recall
from ctxtoll.distill.session import distill
from tests.distill.sessions import (
    PNG,
    THOUGHT,
    blocks_in,
    chat,
    check_copy,
    image,
    numbered,
    records_of,
    respond,
    result_text,
    resumed,
    text,
    use,
    words,
)
from tests.support.home import NOON, ago, prompt, response


def copied(session, level="deep"):
    report = distill(str(session.path), level)
    check_copy(session.path, report)
    return records_of(report.path)


def after_basic(home, *uses):
    respond(session := home.session().add(prompt()), *uses, order=list)
    records = copied(session, "basic")
    return [call["input"] for call in blocks_in(records, "tool_use")], blocks_in(records, "tool_result")


def notes_in(records):
    return [one for one in records if any(rules.NOTE_HEADING in block["text"] for block in blocks_in([one], "text"))]


def test_a_read_keeps_only_a_stub_that_does_not_pass_for_the_file(home):
    _, [result] = after_basic(home, use("Read", numbered("file"), file_path="/a.py"))
    [stub] = result["content"]
    assert "file line" not in stub["text"]
    assert recall(rules.entry_of(stub["text"])) == numbered("file")


def test_a_command_keeps_its_ends_and_its_errors(home):
    log = numbered("log").replace("log line 90 ", "ERROR at 90 ")
    _, [result] = after_basic(home, use("Bash", log, failed=True, command="make"))
    lines = log.split("\n")
    assert [line for line in result["content"].split("\n") if line in lines] == [*lines[:5], lines[89], *lines[-5:]]
    assert result["is_error"]


def test_edits_keep_the_path_and_200_characters_of_each_side(home):
    old, new, path = numbered("old"), numbered("new"), "/deep" * 100
    edit = {"old_string": old, "new_string": new}
    inputs, _ = after_basic(home, use("Edit", "Done", file_path=path, **edit), use("MultiEdit", "Done", edits=[edit]))
    assert inputs[0]["file_path"] == path
    for shrunk in inputs[0], inputs[1]["edits"][0]:
        for name, whole in edit.items():
            assert shrunk[name].startswith(f"{whole[:200]}\n[")
            assert recall(rules.entry_of(shrunk[name])) == whole


@pytest.mark.parametrize(("tool", "chars"), [("Agent", 2000), ("WebFetch", 2000), ("mcp__a__b", 2000), ("Grep", 1000)])
def test_other_results_are_capped(home, tool, chars):
    _, [result] = after_basic(home, use(tool, [text(numbered("found"))]))
    assert result_text(result).startswith(f"{numbered('found')[:chars]}\n[")


def test_nothing_is_made_longer(home):
    _, results = after_basic(home, use("Read", "x = 1"), use("Bash", "1\n" * 14), use("Agent", "a" * 2010))
    assert list(map(result_text, results)) == ["x = 1", "1\n" * 14, "a" * 2010]


def test_a_run_of_old_calls_becomes_one_note_that_is_not_the_assistants(home):
    session = home.session().add(prompt())
    respond(
        session,
        THOUGHT,
        use("Read", numbered("a"), file_path="/a.py"),
        use("Bash", "Exit 2\nbad", True, command="make"),
    )
    respond(session, THOUGHT, use("Write", "Written", file_path="/b.py", content=numbered("b")))
    records = copied(chat(session))
    [note] = notes_in(records)
    _, *lines = note["message"]["content"][0]["text"].split("\n")
    assert (note["type"], note["isMeta"]) == ("user", True)
    assert [line.partition(" (")[0] for line in lines] == [
        "- Bash make → failed: Exit 2 bad 2 lines",
        "- Read /a.py → 200 lines",
        "- Write /b.py",
    ]
    assert numbered("b") in recall(lines[2][-17:-1])
    assert not blocks_in(records, "tool_use") + blocks_in(records, "thinking")


def test_what_steers_the_work_stays_whole(home):
    long = numbered("keep")
    uses = [
        *(
            use(tool, long, plan=long)
            for tool in ("ExitPlanMode", "TodoWrite", "TaskCreate", "AskUserQuestion", "Skill")
        ),
        use("Write", "Written", file_path="C:\\me\\.claude\\plans\\shop.md", content=long),
        use("Bash", f"The user doesn't want to proceed with this tool use. The user said:\n{long}", True, command="rm"),
        use("Read", f"{long}<system-reminder>\nThe user sent a new message:\nstop</system-reminder>"),
        use("mcp__tools__find", [{"type": "tool_reference", "tool_name": "Monitor"}]),
    ]
    respond(session := home.session().add(prompt()), *uses, use("Read", numbered("bulk")), order=list)
    records = resumed(copied(chat(session.add(prompt([text(long)], isMeta=True)))))
    assert list(zip(blocks_in(records, "tool_use"), blocks_in(records, "tool_result"), strict=True)) == uses


def test_the_latest_turns_stay_whole_up_to_a_size(home):
    session = home.session()
    for turn in "old", "second", "last":
        respond(session.add(prompt(turn)), THOUGHT, use("Read", numbered(turn)))
        respond(session, "Read.")
    records = copied(session)
    assert list(map(result_text, blocks_in(records, "tool_result"))) == [numbered("second"), numbered("last")]
    assert not blocks_in(records, "thinking")
    for step in range(30):
        respond(session, use("Read", numbered(f"step {step}")))
    kept = list(map(result_text, blocks_in(copied(session), "tool_result")))
    assert kept[-1] == numbered("step 29")
    assert rules.COPY_WHOLE_TOKENS / 2 < text_tokens(sum(map(len, kept))) <= rules.COPY_WHOLE_TOKENS


def test_unknown_records_and_blocks_pass_and_unsent_ones_go(home):
    strange = {"type": "hologram", "frames": [1, {"deep": "é"}]}
    session = home.session().add(prompt(), strange, {"type": "cost-state"}, {"type": "api-request-blob"})
    respond(session, strange, use("Read", numbered("a")))
    session.add({"type": "progress", "timestamp": NOON}, {"type": "file-history-snapshot"})
    records = copied(chat(session))
    assert strange | {"sessionId": records[0]["sessionId"]} in records
    assert blocks_in(records, "hologram") == [strange]
    assert {record["type"] for record in records} == {"user", "assistant", "hologram", "custom-title"}


def test_a_result_written_before_its_call_is_still_matched(home):
    respond(session := home.session().add(prompt()), "Looking.", use("Read", numbered("a"), file_path="/a.py"))
    first, said, call, result, *rest = chat(session).path.read_bytes().splitlines(keepends=True)
    session.path.write_bytes(b"".join([first, result, said, call, *rest]))
    assert "- Read /a.py → 200 lines" in json.dumps(notes_in(resumed(copied(session))), ensure_ascii=False)


def test_history_before_a_broken_line_is_linked_again(home):
    session = home.session().add(prompt("Early."))
    session.add(session.line(response())[:50] + b"\n")
    report = distill(str(chat(session).add(b'{"type":"user","mess').path))
    assert (report.skipped_lines, report.mended_links) == (2, 1)
    assert words(resumed(records_of(report.path)))[0] == ("user", "Early.")


def test_a_segment_kept_by_a_compaction_is_mended(home):
    kept = respond(session := home.session().add(prompt()), THOUGHT, "Kept.", use("Read", numbered("a")))
    segment = {"headUuid": kept[0]["uuid"], "anchorUuid": "summary", "tailUuid": kept[-1]["uuid"]}
    boundary = {"type": "system", "subtype": "compact_boundary", "compactMetadata": {"preservedSegment": segment}}
    session.add(boundary | {"parentUuid": None, "timestamp": NOON}, prompt("Summary.", uuid="summary"))
    records = copied(chat(session))
    [mended] = [record["compactMetadata"]["preservedSegment"] for record in records if record["type"] == "system"]
    assert (mended["headUuid"], mended["tailUuid"]) == (kept[1]["uuid"], notes_in(records)[0]["uuid"])


def test_trimming_changes_images_wherever_they_are_and_nothing_else(home):
    data = image()["source"]["data"]
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": [image()]}, "timestamp": NOON}
    session = home.session().add(prompt([text("See."), image()]), queued)
    respond(session, THOUGHT, use("mcp__a__b", [text(numbered("page")), {"type": "pages", "all": [[image()]]}]))
    session.add({"type": "progress", "data": [{"type": "image", "data": data, "mimeType": "image/png"}]})
    respond(session, THOUGHT, use("Read", numbered("file")))
    pairs = list(zip(records_of(session.path), copied(session, "images")[:-1], strict=True))
    for before, after in pairs:
        for record in before, after:
            del record["sessionId"]
            record.get("message", {}).pop("usage", None)
        assert data not in json.dumps(after)
        assert (
            "[image redacted] (ctxtoll recall " in json.dumps(after) if data in json.dumps(before) else after == before
        )
    assert numbered("page") in result_text(blocks_in([after for _, after in pairs], "tool_result")[0])


def test_tokens_are_fitted_to_usage_and_the_payoff_follows_the_prices(home):
    session = home.session().add(prompt("Go."))
    respond(session, use("Read", "x" * 220_000), input=0, write=20_000)
    respond(session, "Done.", input=0, read=150_000, at=ago(10))
    report = distill(str(session.path), "basic")
    tokens = {share.kind: share for share in report.kinds}
    assert report.tokens_before == pytest.approx(150_000, abs=10)
    assert tokens["file reads"].tokens_before == pytest.approx(130_000, abs=10)
    assert report.tokens_after == pytest.approx(20_000, abs=200)
    assert sum(share.bytes_before for share in report.kinds) == session.path.stat().st_size
    assert (report.payoff.cache_is_warm, report.payoff.turns) == (True, 0)
    assert distill(report.path, "basic").tokens_before == report.tokens_after

    respond(session.add(prompt("y" * 169_230)), "Noted.", input=0, read=250_000, at=ago(5))
    payoff = distill(str(session.path), "basic").payoff
    read, write = 0.05, 1.25  # Times this model's input price.
    assert payoff.next_usd_after / payoff.next_usd_before == pytest.approx(
        (20 * read + 100 * write) / (250 * read), 0.01
    )
    assert payoff.turns == 18  # (126 - 12.5) / 6.5, rounded up.


def test_an_image_is_counted_by_its_pixels():
    def estimate(data, model="claude-sonnet-4-5"):
        return image_tokens(image(data)["source"]["data"], model)

    size = (750).to_bytes(2) + (1000).to_bytes(2)
    assert estimate(b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + size) == 1000
    assert estimate(PNG[:16] + (8000).to_bytes(4) * 2 + bytes(9)) == 1600
    assert estimate(PNG[:16] + (8000).to_bytes(4) * 2 + bytes(9), "claude-opus-5-6") == 4784
