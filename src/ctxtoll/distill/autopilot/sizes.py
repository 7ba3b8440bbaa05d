"""What the deep rules would free in a running conversation, in tokens. Light enough for hooks to import."""

import json

from ctxtoll.core.tokens import document_tokens, image_tokens, text_tokens, thinking_tokens
from ctxtoll.distill.rules import deep_chars
from ctxtoll.sources.running import THINKING, is_media

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctxtoll.sources.running import Call, Json, Round

# A call's and a result's ids and wrapping.
_PAIR_TOKENS = 40


def block_tokens(block: "Json", model: str) -> float:
    if block["type"] in THINKING:
        return thinking_tokens(
            len(block.get("thinking", "")), len(block.get("signature") or block.get("data", "")), model
        )
    if block["type"] == "image":
        return image_tokens(block["source"]["data"], model)
    return document_tokens(len(block["source"]["data"]))


def input_tokens(call: "Call", model: str) -> float:
    return _PAIR_TOKENS + text_tokens(len(json.dumps(call.input, ensure_ascii=False)), model)


def result_tokens(call: "Call", model: str) -> float:
    return text_tokens(len(call.result), model) + sum(block_tokens(block, model) for block in call.media)


def call_tokens(call: "Call", model: str) -> float:
    return input_tokens(call, model) + result_tokens(call, model)


def history_tokens(messages: "list[Json]", rounds: "list[Round]", model: str) -> float:
    blocks = [block for message in messages for block in message["content"]]
    return (
        text_tokens(sum(len(block["text"]) for block in blocks if block["type"] == "text"), model)
        + sum(block_tokens(block, model) for block in blocks if block["type"] in THINKING or is_media(block))
        + sum(call_tokens(call, model) for round in rounds for call in round.calls)
    )


def freed_tokens(call: "Call", model: str) -> float:
    kept = text_tokens(deep_chars(call.tool, call.input, call.result, call.failed), model)
    return max(0, call_tokens(call, model) - kept - _PAIR_TOKENS)
