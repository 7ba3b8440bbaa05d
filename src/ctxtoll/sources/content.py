"""Text and media inside messages and attachments."""

from collections.abc import Callable
from typing import Any

from ctxtoll.sources.rows import Json, Row, part


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def is_text(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)


def text_of(blocks: list[Any], separator: str = "\n") -> str:
    return separator.join([block["text"] for block in blocks if is_text(block)])


def media_of(block: Json) -> tuple[str, str, str] | None:
    """The kind, the data and its media type, in the API's shape, an MCP server's, or that of a file the client read.

    A linked image gives its address and no media type.
    """
    kind = block.get("type")
    if kind not in ("image", "document", "pdf"):
        return None
    source, file = part(block, "source"), part(block, "file")
    if kind == "image" and isinstance(link := source.get("url") or source.get("file_id"), str):
        return kind, link, ""
    data = source.get("data") or file.get("base64") or block.get("data")
    if not isinstance(data, str) or source.get("type") == "text":
        return None
    named = source.get("media_type") or file.get("type") or block.get("mimeType")
    return ("image", data, str(named or "image/png")) if kind == "image" else ("document", data, "application/pdf")


def replace_media(value: Any, stub: Callable[[str, str, str], str | None]) -> bool:
    """Turn media at any depth into text blocks, in place, unless `stub` gives None. Says whether it did."""
    replaced, pending = False, [value]
    while pending:
        value = pending.pop()
        if type(value) is dict:
            if (media := media_of(value)) and (text := stub(*media)):
                value.clear()
                value.update(text_block(text))
                replaced = True
            else:
                pending += [item for item in value.values() if type(item) in (dict, list)]
        elif type(value) is list:
            pending += reversed(value)
    return replaced


def attached_file(row: Row) -> tuple[str, Json] | None:
    """The path and the content, as a block, of a file that the user mentioned or that changed on disk."""
    attachment = row.attachment
    content = part(attachment, "content")
    if row.kind == "attachment/edited_text_file":
        content = text_block(attachment.get("snippet", ""))
    elif row.kind != "attachment/file":
        return None
    elif not media_of(content):
        content = text_block(part(content, "file").get("content", ""))
    return (str(attachment.get("filename")), content) if media_of(content) or is_text(content) else None


def sent_with(row: Row) -> Any:
    """What an attachment adds to the messages. Older clients word it only when they send it."""
    if row.kind == "attachment/prompt_snapshot":
        return None  # The system prompt and the tools, which belong to the floor.
    return row.record.get("rendered") or row.attachment
