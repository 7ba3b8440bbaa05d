"""The fields of a transcript record that counting needs. The decoder skips the rest without building it."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, field

MAX_TOKENS = 10**12  # Keeps sums within SQLite's integers.
# Gateways write null for a count that they lack.
Tokens = Annotated[int, Meta(ge=0, le=MAX_TOKENS)] | None

SYNTHETIC_MODEL = "<synthetic>"


class CacheCreation(Struct, gc=False):
    ephemeral_5m_input_tokens: Tokens = 0
    ephemeral_1h_input_tokens: Tokens = 0


class ServerToolUse(Struct, gc=False):
    web_search_requests: Tokens = 0


class Usage(Struct, gc=False):
    """A response's usage, or one entry of its `iterations`; only the latter has a type and a model."""

    input_tokens: Tokens | UnsetType = UNSET
    output_tokens: Tokens | UnsetType = UNSET
    cache_creation_input_tokens: Tokens = 0
    cache_read_input_tokens: Tokens | UnsetType = UNSET
    cache_creation: CacheCreation | None = None
    server_tool_use: ServerToolUse | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[Usage] | None" = None
    type: str | None = None
    model: str | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Usage | None = None


class CompactMetadata(Struct, gc=False, rename="camel"):
    post_tokens: Tokens = 0


class ModelUsage(Struct, gc=False, rename="camel"):
    """One model's share of a `cost-state` record. Clients up to 2.1.301 at least do not split the writes."""

    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    cache_creation_input_tokens: Tokens = 0
    write_1h: Tokens = field(default=None, name="cacheCreationEphemeral1hInputTokens")
    cache_read_input_tokens: Tokens = 0
    web_search_requests: Tokens = 0


class Progress(Struct, gc=False, rename="camel"):
    """Clients around 2.1.39 echo a subagent's records here, sometimes as their only copy."""

    message: "Record | str | None" = None
    agent_id: str | None = None


class Record(Struct, gc=False, rename="camel"):
    # The decoder tries fields in this order, which is the client's.
    is_sidechain: bool | None = None
    agent_id: str | None = None
    message: Message | str | None = None
    request_id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    entrypoint: str | None = None
    cwd: str | None = None
    session_id: str | None = None
    version: str | None = None
    git_branch: str | None = None
    request_session_id: str | None = None
    subtype: str | None = None
    compact_metadata: CompactMetadata | None = None
    data: Progress | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    agent_name: str | None = None
    start_time: Annotated[float, Meta(ge=0, le=1e15)] | str | None = None
    model_usage: dict[str, ModelUsage] | None = None
