"""The fields of a transcript record that tracing needs. What is only measured stays `Raw`, and is never built."""

import msgspec
from msgspec import Raw, Struct

from ctxtoll.sources.records import Usage

ABSENT = Raw(b"")


class Source(Struct, gc=False):
    data: Raw = ABSENT


class Block(Struct, gc=False):
    type: str | None = None
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = ABSENT
    tool_use_id: str | None = None
    content: "str | list[Block | str] | dict[str, Raw] | None" = None
    is_error: bool | None = None
    thinking: Raw = ABSENT
    signature: Raw = ABSENT
    data: Raw = ABSENT
    source: Source | str | None = None


class Message(Struct, gc=False):
    model: str | None = None
    id: str | None = None
    content: str | list[Block] | None = None
    usage: Usage | None = None


class Attachment(Struct, gc=False, rename="camel"):
    """Clients that do not record `rendered` make an attachment's text from one of the raw fields."""

    type: str | None = None
    filename: str | None = None
    prompt: str | list[Block] | None = None
    command_mode: str | None = None
    content: Raw = ABSENT
    snippet: Raw = ABSENT
    files: Raw = ABSENT
    skills: Raw = ABSENT
    added_lines: Raw = ABSENT
    added_blocks: Raw = ABSENT


class Compaction(Struct, gc=False):
    trigger: str | None = None


class Echo(Struct, gc=False, rename="camel"):
    message: "Line | str | None" = None
    agent_id: str | None = None


class Line(Struct, gc=False, rename="camel"):
    parent_uuid: Raw = ABSENT
    is_sidechain: bool | None = None
    agent_id: str | None = None
    message: Message | str | None = None
    request_id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    version: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    attachment: Attachment | None = None
    rendered: Raw = ABSENT
    subtype: str | None = None
    compact_metadata: Compaction | None = None
    data: Echo | None = None
    parent_call: str | None = msgspec.field(default=None, name="parentToolUseID")


class Arguments(Struct, gc=False):
    """Of a built-in tool's call."""

    file_path: str = ""
    notebook_path: str = ""
    command: str = ""
    skill: str = ""
    subagent_type: str = ""


_decode_arguments = msgspec.json.Decoder(Arguments).decode


def arguments_of(call: Block) -> Arguments:
    try:
        return _decode_arguments(call.input)
    except (ValueError, msgspec.DecodeError):
        return Arguments()  # The model's own mistake, which the tool refused.
