"""A mod hands this a running conversation, and gets back the history to put in its place.

`command` is `distill` or `trim-images` when the user asked, and absent when autopilot did.
"""

from ctxtoll.core.prices import PriceTable
from ctxtoll.core.tokens import chars_per_token
from ctxtoll.core.units import count, tokens
from ctxtoll.distill.autopilot.plan import Plan
from ctxtoll.distill.autopilot.tally import Tally
from ctxtoll.distill.policy import FULL
from ctxtoll.distill.rules import unstored
from ctxtoll.files import journal
from ctxtoll.files.settings import load_settings
from ctxtoll.store.stash import Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ctxtoll.distill.policy import Moment
    from ctxtoll.sources.running import Json

# An edit clears the client's record of what was read, which it holds older models to.
_READ_AGAIN = "Read a file again before editing it."


def run(payload: "Json") -> "Json":
    """A crash before the answer leaves the session as it was, and at most unused stash entries."""
    settings, command = load_settings(), payload.get("command")
    session_id, agent_id = payload["session_id"], payload.get("agent_id", "")
    cold_only = payload.get("cold_only") or settings["autopilot"]["cold_only"]
    tally = Tally(session_id, agent_id, PriceTable(settings["prices"]), cold_only)
    if command:
        _take_figures(tally, payload)

    def make_plan(keep: "Callable[..., str]") -> "tuple[Plan, list[int | Json]]":
        plan = Plan(payload["rows"], payload["messages"], tally.model, keep)
        if command == "trim-images":
            plan.trim_images()
        else:
            plan.distil(() if command else tally.shielded)
        return plan, plan.history(_READ_AGAIN if chars_per_token(tally.model) > chars_per_token() else "")

    draft, _ = make_plan(unstored)
    moment = tally.moment(draft.freed_tokens)
    reason = command or tally.policy.decide(moment)
    if command and not (draft.images or draft.freed_tokens > 0):
        return {"line": "This session has no images." if command == "trim-images" else "Nothing is old enough to go."}
    if not reason:
        tally.removable_tokens = draft.freed_tokens
        tally.save()
        return {"line": "Less can go than it seemed, so nothing was changed."}
    with Batch() as batch:
        plan, history = make_plan(batch.put)
    before = round(max(tally.context_tokens, moment.removable_tokens))
    after = round(max(before - moment.removable_tokens, min(tally.floor_tokens, before)))
    tally.distilled(plan.removed_calls, after)
    tally.policy.compacted() if command else tally.policy.distilled()
    tally.stale = bool(command)
    tally.save()
    journal.record("autopilot", session_id, agent_id, before, after, list(batch.ids), reason=reason)
    what = f"Removed {count(plan.images, 'image')}" if command == "trim-images" else "Distilled"
    whose = " a subagent" if agent_id else ""
    return {
        "history": history,
        "line": f"{what}{whose}: {tokens(before)} → {tokens(after)} tokens. {_payoff(moment, reason)}",
    }


def _take_figures(tally: Tally, payload: "Json") -> None:
    """Autopilot may be off, so the client's own figures count."""
    tally.model = payload["model"]
    tally.set_context(payload["context_tokens"] or tally.context_tokens)
    tally.survey(payload["messages"])
    tally.expires_ms = payload["expires_ms"]
    tally.cache_seconds = {"1h": 3600, "5m": 300}.get(payload.get("ttl", ""), tally.cache_seconds)


def _payoff(moment: "Moment", reason: str) -> str:
    if moment.cold:
        return "The cache was cold, so this pays off at once."
    if moment.removable_tokens <= 0:
        return "The next request writes the cache again."
    wait = f"after about {count(max(1, round(moment.payoff_requests())), 'request')}"
    return f"This puts off a summary, and pays off {wait}." if reason == FULL else f"It pays off {wait}."
