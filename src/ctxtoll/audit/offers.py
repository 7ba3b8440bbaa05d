"""Which tools a past session was offered. Newer clients record that ahead of the first reply."""

import re
from contextlib import suppress

from msgspec import Struct

_START_BYTES = 2 << 20


class Offer(Struct):
    deferring: list[bool] = []  # For each try at the first request, whether it deferred tools.
    mcp_tools: set[bytes] = set()

    def has_server(self, key: str) -> bool:
        return any(tool.startswith(f"mcp__{key}__".encode()) for tool in self.mcp_tools)


def read_offer(transcript: str) -> Offer:
    offer, replied = Offer(), False
    with suppress(OSError), open(transcript, "rb") as file:
        for line in file.readlines(_START_BYTES):
            is_shape = b'"type":"api-request-shape"' in line and b'"input_schema"' in line
            replied |= b'"type":"assistant"' in line
            if is_shape and not replied:
                offer.deferring.append(b'"defer_loading":true' in line)
            if is_shape or b'"type":"deferred_tools_delta"' in line:  # A slow server joins after the first reply.
                offer.mcp_tools.update(re.findall(rb'"(mcp__[\w-]+)"', line))
    return offer
