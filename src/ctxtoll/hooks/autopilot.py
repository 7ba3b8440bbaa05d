"""Autopilot's shim asks this before each request whether to distil, and tells it when a turn has ended."""

from binascii import crc32

from ctxtoll.core.prices import PriceTable
from ctxtoll.core.tokens import text_tokens
from ctxtoll.core.window import compaction_tokens
from ctxtoll.distill.autopilot.permit import may_edit
from ctxtoll.distill.autopilot.tally import Tally
from ctxtoll.files.settings import load_settings
from ctxtoll.sources.running import Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctxtoll.sources.running import Json


def run(payload: "Json") -> "Json":
    settings = load_settings()
    session_id, share = payload["session_id"], settings["autopilot"]["holdout"]
    cold_only = payload["cold_only"] or settings["autopilot"]["cold_only"]
    tally = Tally(session_id, payload.get("agent_id", ""), PriceTable(settings["prices"]), cold_only)
    _catch_up(tally, payload)
    # Session ids are random, so this is a fair draw that comes out the same in every process.
    held_out, due = crc32(session_id.encode()) < share * 2**32, False
    if share and payload["event"] == "prompt" and not tally.context_tokens:
        from ctxtoll.files import journal

        journal.record("holdout", session_id, held_out=held_out)
    if payload["event"] != "end":
        _look_ahead(tally, payload)
        can_compact = tally.limit_tokens < payload["window_tokens"]
        due = may_edit(payload["version"]) and can_compact and not held_out
        due = due and bool(tally.policy.decide(tally.moment(tally.removable_tokens)))
    tally.save()
    return {"due": due, "stale": tally.stale}


def _catch_up(tally: Tally, payload: "Json") -> None:
    """Take in what has happened since the shim last asked."""
    if resumed := payload.get("resumed"):
        tally.set_context(resumed["context_tokens"])
        tally.expires_ms = 1 if resumed["expired"] else 0
        tally.model = tally.model or payload["model"]
    if "compacted_to_tokens" in payload:
        tally.policy.compacted()
        tally.set_context(max(payload["compacted_to_tokens"], tally.floor_tokens))
    calls = [Call(*call) for call in payload.get("calls", [])]
    for step in payload["steps"]:
        tally.add_request(step["usage"], step["sent_ms"])
        own_calls = calls if step is payload["steps"][-1] else []
        tally.add_round(own_calls, step["usage"]["output_tokens"], step["reply_chars"])
        tally.between_turns = False
    if "messages" in payload:
        tally.survey(payload["messages"])


def _look_ahead(tally: Tally, payload: "Json") -> None:
    """Describe the coming request."""
    tally.between_turns = payload["event"] == "prompt"
    tally.expires_ms = payload.get("expires_ms") or tally.expires_ms
    if tally.between_turns:
        tally.added_tokens += text_tokens(payload["prompt_chars"], tally.model)
        if tally.chosen_model not in ("", payload["model"]):
            tally.expires_ms = 1  # Each model has its own cache.
        tally.chosen_model = payload["model"]
    tally.limit_tokens = compaction_tokens(
        payload["window_tokens"], tally.model, payload["settings"], payload["variables"]
    )
