"""The new history, for generated conversations in both of the forms that the client gives a mod."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtoll.distill.autopilot.plan import Plan, UnsoundPlanError, check
from ctxtoll.distill.rules import NOTE_HEADING
from ctxtoll.store import stash

NUDGE = "The task tools haven't been used recently. Consider them."
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}

calls = st.tuples(st.sampled_from(["Read", "Bash", "Edit", "Agent", "Skill"]), st.sampled_from([1, 900]), st.booleans())
rounds = st.fixed_dictionaries(
    {
        "thinks": st.booleans(),
        "speaks": st.booleans(),
        "calls": st.lists(calls, max_size=3),
        "interleaved": st.booleans(),
        "rider": st.sampled_from(["", "", NUDGE, "Typed mid-turn."]),
        "pasted": st.booleans(),
    }
)


def row(role, text="", uses=(), results=None):
    return {"role": role, "text": text, "toolUses": [{"tool_use_id": id} for id in uses], "toolResults": results}


def text(words):
    return {"type": "text", "text": words}


def conversation(shapes):
    """The rows, the API form, and for each row that has a rider, its text."""
    rows, messages, riders = [row("user", "The task.")], [{"role": "user", "content": [text("The task.")]}], {}
    numbers = itertools.count()
    for shape in shapes:
        response, answer, call_rows, result_rows = [], [], [], []
        if shape["thinks"]:
            rows.append(row("assistant"))
            response.append({"type": "thinking", "thinking": "", "signature": "s" * 400})
        if shape["speaks"] or not shape["calls"]:
            rows.append(row("assistant", f"Reply {next(numbers)}."))
            response.append(text(rows[-1]["text"]))
        for tool, lines, has_image in shape["calls"]:
            id = f"call-{next(numbers)}"
            output = f"Output of {id}, one line of it.\n" * lines
            response.append({"type": "tool_use", "id": id, "name": tool, "input": {"file_path": id}})
            answer.append({"type": "tool_result", "tool_use_id": id, "content": [text(output), *[IMAGE] * has_image]})
            call_rows.append(row("assistant", uses=[id]))
            result_rows.append(row("user", results=[{"tool_use_id": id, "text": output}]))
        pairs = zip(call_rows, result_rows, strict=True)
        rows += itertools.chain(*pairs) if shape["interleaved"] else call_rows + result_rows
        if not answer:
            rows.append(row("user", "Yes."))  # The same words each time, as a user might type them.
            answer = [text("Yes."), *[IMAGE] * shape["pasted"]]
        if shape["rider"]:
            rider = f"{shape['rider']} {next(numbers)}"
            riders[len(rows) - 1] = rider
            last = answer[-1]["content"] if shape["calls"] else answer
            last.append(text(f"<system-reminder>\n{rider}\n</system-reminder>"))
        messages += [{"role": "assistant", "content": response}, {"role": "user", "content": answer}]
    return rows, messages, riders


def planned(rows, messages, command):
    kept = {}

    def keep(content, media_type=""):
        return kept.setdefault(content, f"{len(kept):016x}")

    plan = Plan(rows, messages, "claude-opus-5-6", keep)
    plan.trim_images() if command == "trim" else plan.distil(())
    return plan, plan.history(), kept


@given(st.lists(rounds, min_size=1, max_size=12), st.sampled_from(["distil", "trim"]))
def test_no_word_or_rider_is_lost_and_every_result_can_be_had(shapes, command):
    rows, messages, riders = conversation(shapes)
    plan, history, kept = planned(rows, messages, command)
    result = [rows[entry] if isinstance(entry, int) else entry for entry in history]
    spoken = [
        each["text"].partition("\n")[0] for each in result if each["text"].startswith(("Yes", "Reply", "The task"))
    ]
    assert spoken == [each["text"] for each in rows if each["text"]]
    shown = "\n".join(part["text"] for each in result for part in [each, *(each.get("toolResults") or [])])
    for index, rider in riders.items():
        assert rider.startswith(NUDGE) or (index in history) != (f"{rider}\n" in shown)
    for output in (part["text"] for each in rows for part in each["toolResults"] or []):
        assert output.strip() in shown or stash.hint(kept[output]) in shown
    assert not any(each["role"] == "assistant" and NOTE_HEADING in each["text"] for each in result)
    if command == "trim":
        assert plan.images == str(messages).count("image/png")


def long_reads(number):
    shape = {"thinks": True, "speaks": False, "interleaved": False, "rider": NUDGE, "pasted": False}
    return conversation([shape | {"calls": [("Read", 900, False)]}] * number)[:2]


def test_old_calls_become_one_note_and_the_last_round_stays():
    rows, messages = long_reads(4)
    plan, history, _ = planned(rows, messages, "distil")
    assert [entry if isinstance(entry, int) else entry["text"].count("\n- Read") for entry in history] == [0, 3, 11, 12]
    assert plan.freed_tokens == pytest.approx(3 * len(rows[3]["toolResults"][0]["text"]) / 2.2, rel=0.02)


def test_a_result_that_the_api_form_does_not_explain_stays():
    rows, messages = long_reads(3)
    messages[2]["content"][0]["content"] = [text("Something else altogether.")]
    messages[4]["content"][0]["content"].append({"type": "search_result"})
    assert planned(rows, messages, "distil")[1] == [0, 2, 3, 5, 6, 8, 9]


def test_a_server_tools_block_is_not_taken_for_thinking():
    rows, messages = long_reads(2)
    messages[1]["content"][0] = {"type": "advisor_tool_result"}
    history = planned(rows, messages, "distil")[1]
    assert (1 in history, 4 in history) == (True, False)


@pytest.mark.parametrize(
    ("history", "fault"),
    [
        ([0, 2, 1, 3], "order"),
        ([0, 1, 2], "last role"),
        ([0, 1, 3], "parted"),
        ([0, 1, 2, row("user", "A note."), 3], "parted"),
        ([0, 2, 3], "words"),
        ([], "first or last"),
    ],
)
def test_the_check_refuses_an_unsound_history(history, fault):
    result = row("user", results=[{"tool_use_id": "a", "text": ""}])
    with pytest.raises(UnsoundPlanError, match=fault):
        check([row("user", "Hello."), row("assistant", "Words."), row("assistant", uses=["a"]), result], history)
