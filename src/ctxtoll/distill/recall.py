"""Getting back what a stub replaced."""

import binascii
import os
import re
from contextlib import suppress

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.tokens import image_tokens, text_tokens
from ctxtoll.files import journal
from ctxtoll.files.atomic import write_atomically
from ctxtoll.files.paths import own_path
from ctxtoll.store import stash

RECALLED_FOLDER = "recalled"
_RANGE = re.compile(r"(\d{1,15})|(\d{0,15})[-:,](\d{0,15})")


def recall(entry_id: str, lines: str | None = None, pattern: str | None = None, numbered: bool = False) -> str:
    """The text or a part of it. An image or a document is written to a file, and its path is given."""
    entry_id = entry_id.strip().lower()
    content, media_type = stash.get(entry_id)
    if not media_type:
        content = (
            content if lines is None and pattern is None and not numbered else _part(content, lines, pattern, numbered)
        )
        tokens = text_tokens(len(content))
    elif lines or pattern:
        raise CtxtollError(f"{entry_id} is no text, so it has no lines.", "Leave out --lines and --grep.")
    else:
        tokens, content = image_tokens(content), _save(entry_id, content, media_type) + "\n"
    # A sandbox may let the model read the stash but write nothing. The text matters more than its count.
    with suppress(OSError):
        journal.record(
            "recall", os.environ.get("CLAUDE_CODE_SESSION_ID", ""), tokens_after=round(tokens), entries=[entry_id]
        )
    return content


def _part(text: str, lines: str | None, pattern: str | None, numbered: bool) -> str:
    chosen = list(enumerate(re.findall(r"[^\n]*\n|[^\n]+", text), 1))
    if lines is not None:
        first, last = _bounds(lines)
        if first > len(chosen):
            raise CtxtollError(f"The text ends at line {len(chosen):,}.", "Ask for earlier lines.")
        chosen = chosen[first - 1 : last]
    if pattern is not None:
        try:
            search = re.compile(pattern).search
        except (re.error, OverflowError, RecursionError) as error:
            raise CtxtollError(f"--grep is no regular expression: {error}.", "Put \\ before ( [ * + or ?.") from None
        chosen = [(number, line) for number, line in chosen if search(line.rstrip("\r\n"))]
    return "".join([f"{number}:{line}" if numbered else line for number, line in chosen])


def _bounds(lines: str) -> tuple[int, int | None]:
    if match := _RANGE.fullmatch(lines.strip()):
        first, last = match[1] or match[2] or "1", match[1] or match[3]
        if 0 < int(first) <= int(last or first):
            return int(first), int(last) if last else None
    raise CtxtollError(f"{lines!r} is no range of lines.", "Write 10-40, 10- or 10. The first line is 1.")


def _save(entry_id: str, base64: str, media_type: str) -> str:
    ending = media_type.rpartition("/")[2]
    path = own_path(
        RECALLED_FOLDER, f"{entry_id}.{ending if ending in ('png', 'jpeg', 'gif', 'webp', 'pdf') else 'bin'}"
    )
    try:
        data = binascii.a2b_base64(base64 + "==")
    except ValueError:  # It was damaged when it was removed.
        data = base64.encode("utf-8", "replace")
    write_atomically(path, data, durable=False)
    return path
