"""Remove this session's images, with no model request."""

from ctxtoll.hooks.slash.distill import write_copy


def answer(session_id: str, arguments: str) -> str:
    return write_copy(session_id, arguments, ["images"])
