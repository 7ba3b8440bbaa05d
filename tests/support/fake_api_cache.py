"""Counts a request's tokens and splits them into input, cache writes and cache reads as the prompt cache does.

An entry is written only where the request carries a mark. A mark finds an entry only at its own position or within
the 20 before it, so an older edit rewrites every message, the unchanged ones included.
"""

import hashlib
import json
from typing import NamedTuple

CHARS_PER_TOKEN = 2.2
TOKENS_PER_SIGNATURE_CHAR = 0.28
PICTURE_TOKENS = 1600
LOOK_BACK_POSITIONS = 20
SMALLEST_ENTRY_TOKENS = 1024
LIFETIME_SECONDS = {"5m": 300, "1h": 3600}


class Prefix(NamedTuple):
    digest: bytes
    tokens: int
    position: int
    mark: str | None


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def block_tokens(block):
    match block.get("type"):
        case "text":
            return round(len(block["text"]) / CHARS_PER_TOKEN)
        case "image" | "document":
            return PICTURE_TOKENS
        case "thinking":
            return round(len(block["signature"]) * TOKENS_PER_SIGNATURE_CHAR)
        case "tool_result":
            return 10 + sum(map(block_tokens, blocks_of(block.get("content"))))
    return round(len(json.dumps(block, ensure_ascii=False, separators=(",", ":"))) / CHARS_PER_TOKEN)


def prompt_blocks(body):
    """(role, block) in the order that the cache sees them."""
    yield from (("tools", tool) for tool in body.get("tools", []) if not tool.get("defer_loading"))
    for block in blocks_of(body.get("system")):
        if not block["text"].startswith("x-anthropic-billing-header"):
            yield "system", block
    for message in body["messages"]:
        yield from ((message["role"], block) for block in blocks_of(message["content"]))


def prefixes(body):
    digest, tokens, position, previous = hashlib.sha1(body["model"].encode()), 0, 0, None
    for role, marked in prompt_blocks(body):
        block = {key: value for key, value in marked.items() if key != "cache_control"}
        digest.update(json.dumps([role, block], sort_keys=True).encode())
        tokens += block_tokens(block)
        kind = block.get("type")
        position += not (kind == previous and kind in ("tool_use", "tool_result"))  # A run of these is one position.
        previous = kind
        control = marked.get("cache_control")
        yield Prefix(digest.digest(), tokens, position, control.get("ttl", "5m") if control else None)


def prompt_tokens(body):
    return sum(block_tokens(block) for _, block in prompt_blocks(body))


class PromptCache:
    def __init__(self):
        self._entries = {}  # Digest: (last used, lifetime).

    def bill(self, body, now):
        """The input side of the request's `usage`."""
        chain = list(prefixes(body))
        marks = [prefix for prefix in chain if prefix.mark and prefix.tokens >= SMALLEST_ENTRY_TOKENS]
        read = 0
        for prefix in chain:
            used, lifetime = self._entries.get(prefix.digest, (now, 0))
            in_reach = (0 <= mark.position - prefix.position < LOOK_BACK_POSITIONS for mark in marks)
            if now < used + lifetime and any(in_reach):
                read, self._entries[prefix.digest] = prefix.tokens, (now, lifetime)
        cached, written = read, dict.fromkeys(LIFETIME_SECONDS, 0)
        for mark in marks:
            if mark.tokens > cached:
                written[mark.mark] += mark.tokens - cached
                cached, self._entries[mark.digest] = mark.tokens, (now, LIFETIME_SECONDS[mark.mark])
        return {
            "input_tokens": chain[-1].tokens - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {f"ephemeral_{name}_input_tokens": tokens for name, tokens in written.items()},
        }
