"""What a distillation gives back, and what is kept about it."""

from typing import Literal

from msgspec import Struct

# `images` is what `trim-images` does.
Rules = Literal["basic", "deep", "images"]


class Removal(Struct, frozen=True, gc=False):
    """Something that `ctxtoll recall` brings back. `subject` is the call's file, command or query."""

    id: str
    tool: str
    subject: str
    media_type: str
    chars: int


class Share(Struct, frozen=True):
    """One kind of content. Bytes are of the whole file, tokens of what the next request would carry."""

    kind: str
    bytes_before: int
    bytes_after: int
    tokens_before: int
    tokens_after: int


class Payoff(Struct, frozen=True):
    """The input cost of a request, without and with the copy. Costs are None for a model with no price.

    `turns` is how many requests it takes to win back the cache rewrite, and None if the copy is no smaller.
    """

    model: str
    cache_is_warm: bool
    next_usd_before: float | None
    next_usd_after: float | None
    later_usd_before: float | None
    later_usd_after: float | None
    turns: int | None


class Distillation(Struct, frozen=True):
    """A dry run has no session, path, title or backup. `calibrated` says that the tokens rest on recorded usage.

    `resume` is the command that opens the copy.
    """

    session_id: str | None
    path: str | None
    title: str | None
    resume: str | None
    backup: str | None
    index: str | None
    source_id: str
    source_path: str
    source_title: str
    rules: Rules
    bytes_before: int
    bytes_after: int
    tokens_before: int
    tokens_after: int
    calibrated: bool
    kinds: list[Share]
    payoff: Payoff
    stashed: int
    skipped_lines: int
    mended_links: int


class Index(Struct, frozen=True):
    """Lies beside each backup. `floor_tokens` and `scale` carry the calibration over to a copy, which has no usage."""

    format: int
    at_ms: int
    rules: Rules
    source_id: str
    source_path: str
    source_title: str
    session_id: str
    path: str
    title: str
    floor_tokens: float
    scale: float
    removed: list[Removal]
