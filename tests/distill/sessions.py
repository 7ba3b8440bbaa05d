"""Sessions to distil, and what must hold of any copy. The checks read files as the client does."""

import base64
import itertools
import json
import re
import uuid
from pathlib import Path

from ctxtoll.distill.rules import NOTE_HEADING
from ctxtoll.store import stash
from tests.support.home import prompt, response

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
THOUGHT = {"type": "thinking", "thinking": "", "signature": "s" * 400}
_numbers = itertools.count(1)


def image(data=PNG):
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def text(words):
    return {"type": "text", "text": words}


def numbered(word, lines=200):
    return "\n".join(f"{word} line {number} of the text" for number in range(1, lines + 1))


def use(tool, result, failed=False, **input):
    """A call and its result, for `respond`."""
    call_id = f"toolu_{next(_numbers):06}"
    call = {"type": "tool_use", "id": call_id, "name": tool, "input": input}
    return call, {
        "type": "tool_result",
        "tool_use_id": call_id,
        "content": result,
        **({"is_error": True} if failed else {}),
    }


def respond(session, *parts, order=reversed, **usage):
    """One response, a line for each block, then its results, each hanging from its call. Returns the records."""
    message_id, records, results = f"msg_r{next(_numbers):06}", [], []
    for part in parts:
        block = part[0] if isinstance(part, tuple) else text(part) if isinstance(part, str) else part
        records.append(response(id=message_id, content=[block], uuid=str(uuid.uuid4()), **usage))
        if isinstance(part, tuple):
            links = {"parentUuid": records[-1]["uuid"], "uuid": str(uuid.uuid4())}
            results.append(prompt([part[1]], toolUseResult=part[1]["content"], **links))
    records += order(results)
    session.add(*records)
    return records


def chat(session, turns=2):
    """Enough talk that what came before is old."""
    for turn in range(turns):
        respond(session.add(prompt(f"Question {turn}?")), f"Answer {turn}.")
    return session


def records_of(path):
    return [json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line.strip()]


def content_of(record):
    content = record["message"]["content"] if record["type"] in ("user", "assistant") else []
    return [text(content)] if isinstance(content, str) else content


def blocks_in(records, kind):
    return [block for record in records for block in content_of(record) if block["type"] == kind]


def result_text(result):
    content = result.get("content", "")
    return content if isinstance(content, str) else "\n".join(block["text"] for block in content if "text" in block)


def words(records):
    """What the user and the assistant wrote."""
    return [
        (record["type"], block["text"])
        for record in records
        for block in blocks_in([record], "text")
        if not block["text"].startswith((NOTE_HEADING, "[image redacted]", "[document redacted]"))
    ]


def resumed(records):
    """The records that the client sends."""
    chain = {record["uuid"]: record for record in records if "parentUuid" in record and not record.get("isSidechain")}
    parents = {name: record["parentUuid"] for name, record in chain.items()}
    boundaries = [record for record in chain.values() if record.get("subtype") == "compact_boundary"]
    listing = boundaries and boundaries[-1].get("compactMetadata", {}).get("preservedMessages")
    if listing and all(name in chain for name in listing["uuids"]):
        anchor, kept = listing["anchorUuid"], listing["uuids"]
        parents = {name: kept[-1] if parent == anchor else parent for name, parent in parents.items()}
        parents |= dict(zip(kept, [anchor, *kept], strict=False))
    spoken = [name for name in chain if chain[name]["type"] != "progress"]
    inner = {parents[name] for name in spoken}
    leaf = next(name for name in reversed(spoken) if name not in inner)
    walked = []
    while leaf in chain:
        walked.append(chain[leaf])
        leaf = parents[leaf]
    return walked[::-1]


def ids_in(path):
    return set(re.findall(r"ctxtoll recall ([0-9a-f]{16})", Path(path).read_text(encoding="utf-8")))


def check_copy(source, report):
    before, after = records_of(source), records_of(report.path)
    assert words(after) == words(before)
    remaining = iter(words(resumed(after)))
    assert all(said in remaining for said in words(resumed(before)))

    names = [record["uuid"] for record in after if "parentUuid" in record]
    assert len(names) == len(set(names))
    if report.rules != "images":
        known = {None, *names} | ({record.get("leafUuid") for record in before} - {one.get("uuid") for one in before})
        assert {record.get(link) for record in after for link in ("parentUuid", "leafUuid")} <= known
        assert unpaired(resumed(after)) <= unpaired(before)
        sent = [record["type"] for record in resumed(after) if blocks_in([record], "thinking") or is_stubbed(record)]
        assert "assistant" not in sent[sent.index("user") :] if "user" in sent else True
    assert unpaired(after) == unpaired(before)
    assert {record["sessionId"] for record in after if "sessionId" in record} == {report.session_id}
    assert not any(any(one["message"].get("usage", {}).values()) for one in after if one["type"] == "assistant")
    assert after[-1] == {"type": "custom-title", "customTitle": report.title, "sessionId": report.session_id}
    assert report.bytes_after == Path(report.path).stat().st_size

    stashed = [stash.get(entry_id)[0] for entry_id in ids_in(report.path)]
    notes = [block["text"] for block in blocks_in(after, "text") if block["text"].startswith(NOTE_HEADING)]
    exact = {*stashed, *map(result_text, blocks_in(after, "tool_result"))}
    for result in blocks_in(before, "tool_result"):
        original = result_text(result)
        if original not in exact and "redacted]" not in original and not original.startswith("<persisted-output>"):
            assert any(original.strip() in holder for holder in (*notes, *stashed, *exact))


def is_stubbed(record):
    return record["type"] == "user" and "ctxtoll recall" in json.dumps(record["message"])


def unpaired(records):
    calls = {call["id"] for call in blocks_in(records, "tool_use")}
    return calls ^ {result["tool_use_id"] for result in blocks_in(records, "tool_result")}
