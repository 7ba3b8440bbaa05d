"""Reading the journal back."""

import os
from collections.abc import Iterator
from typing import Any

import msgspec

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.journal import FORMAT, journal_path


def read_journal(*kinds: str) -> Iterator[dict[str, Any]]:
    """The lines of these kinds, oldest first. A torn line is passed over."""
    if not os.path.exists(path := journal_path()):
        return
    with open(path, "rb") as file:
        for text in filter(bytes.strip, file):
            try:
                line = msgspec.json.decode(text, type=dict[str, Any])
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue
            if line.get("format", FORMAT) != FORMAT:
                raise CtxtollError(f"{path} is from a newer ctxtoll.", "Upgrade ctxtoll.")
            if line.get("kind") in kinds:
                yield line
