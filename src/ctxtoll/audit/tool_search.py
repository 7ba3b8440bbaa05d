"""Whether tools wait until they are searched for, and if not, whether that is right."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from ctxtoll.audit.finding import Finding, Scene
from ctxtoll.audit.offers import Offer
from ctxtoll.audit.probe import NOISE_TOKENS
from ctxtoll.core.prices import plain_model
from ctxtoll.core.units import tokens
from ctxtoll.install.client import in_force
from ctxtoll.install.record import Change
from ctxtoll.install.settings import settings_path

_VARIABLE = "ENABLE_TOOL_SEARCH"
_ON = [Change(("env", _VARIABLE), "true")]
_BETAS_OFF = "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"


def tool_search_findings(scene: Scene) -> Iterator[Finding]:
    answer, search = scene.answer, scene.answer.tool_search
    value, place = _variable(scene, _VARIABLE)
    gateway, is_auto = _gateway(scene), value.startswith("auto") and search.mode in ("tst-auto", "")
    rejected = bool(gateway) and _was_rejected(scene.use.offers)
    if search.enabled:
        if rejected:
            yield Finding(
                id="tool-search",
                title=f"The gateway {gateway} rejects tool search",
                detail="Tool search is on, but your latest session had to send its request again with every tool "
                "loaded. Have the gateway pass on `defer_loading` and tool references.",
                tokens=answer.deferred_tokens,
            )
        elif is_auto and answer.deferred_tokens < _share(value) * 1_000_000:
            yield Finding(
                id="tool-search",
                title=f"{_VARIABLE}={value} defers tools only on this model's window",
                detail=f"It is set in {place}. On a 1M window the same setting loads all "
                f"{tokens(answer.deferred_tokens)} tokens of them. Remove it, and they are deferred on every model.",
            )
        return

    saving = answer.total_tokens - scene.prober.ask({"env": {_VARIABLE: "true", _BETAS_OFF: ""}}).total_tokens
    betas_off, betas_place = _variable(scene, _BETAS_OFF)
    right = ""
    if search.reason == "model_unsupported":
        right = f"{answer.model} cannot search for tools."
    elif gateway and not plain_model(answer.model).startswith("claude-"):
        right = f"{answer.model} behind {gateway} is not a Claude model, and may not understand tool references."
    elif rejected:
        right = f"The gateway {gateway} rejected it when a session last tried."
    elif betas_off.lower() in ("1", "true", "yes", "on"):
        right = f"{_BETAS_OFF} is set in {betas_place}, as a proxy that drops tool references needs."
        right += " If yours passes them on, remove it."
    if right:
        yield Finding(id="tool-search", title="Tool search is off, and that is right here", detail=right)
        return

    title = "Tool search is off, so every tool is loaded"
    if saving <= NOISE_TOKENS:
        cause = (
            "A deny rule on ToolSearch"
            if search.reason == "mcp_search_unavailable"
            else "Something besides that variable"
        )
        yield Finding(id="tool-search", title=title, detail=f"{cause} keeps it off. Remove that to defer tools again.")
        return
    if is_auto:
        title = f"{_VARIABLE}={value} loads every tool"
        deferrable = (
            f"{tokens(saving)} tokens are under {_share(value):.0%} of this model's window, so none is deferred"
        )
        detail = f"It is set in {place}. Their {deferrable}"
        detail += ", although on a 200k window they would be." if saving > _share(value) * 200_000 else "."
    elif value:
        detail = f"{_VARIABLE}={value} is set in {place}."
    else:
        detail = f"This client switches it off behind {gateway or 'this provider'}."
    ours_to_set = place in ("your shell", settings_path())
    if not ours_to_set:
        detail += " That file outranks your own settings, so change it there."
    if gateway:
        detail += f" If {gateway} drops tool references, off is right: `ctxtoll floor fix --undo tool-search`."
    yield Finding(
        id="tool-search",
        title=title,
        detail=detail,
        tokens=saving,
        project_only=not ours_to_set,
        supported=ours_to_set,
        loses="Nothing. A deferred tool's first use takes one more request.",
        changes=_ON if ours_to_set else [],
    )


def _variable(scene: Scene, name: str) -> tuple[str, str]:
    """Its value and where it is set. Settings beat the shell."""
    value, path = in_force(scene.prober.layers(), "env", name)
    return (str(value), path) if path else (os.environ.get(name, ""), "your shell")


def _gateway(scene: Scene) -> str:
    """Only the host: the address may hold a password."""
    with suppress(ValueError):
        host = urlsplit(_variable(scene, "ANTHROPIC_BASE_URL")[0]).hostname or ""
        return "" if host == "api.anthropic.com" else host
    return ""


def _share(value: str) -> float:
    percent = value.partition(":")[2].strip()
    return int(percent) / 100 if percent.isdecimal() else 0.1


def _was_rejected(offers: Sequence[Offer]) -> bool:
    """Whether the latest session that offered deferred tools had to send its first request again without them."""
    return next((not offer.deferring[-1] for offer in offers if any(offer.deferring)), False)
