"""What the guard says, to the user and to the model. Light enough for hooks to import."""

from ctxtoll.core.units import count, dollars, tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CAUSES = {
    "session_usd": "this session spent {} at list price in 10 minutes",
    "machine_usd": "this machine spent {} at list price in 10 minutes",
    "agents": "this session launched {} in 10 minutes",
    "agent_burst": "this session launched {} in 30 seconds",
    "agent_context_tokens": "this session's running agents hold {} tokens of context",
    "agent_tokens_per_minute": "this session's agents re-read {} tokens in one minute",
}
_HOW_TO_LIFT = "To lift the limits, run `ctxtoll guard pause`; `ctxtoll guard status` has the figures."


def amount(measure: str, value: float) -> str:
    return dollars(value) if measure.endswith("_usd") else tokens(value)


def cause(trip: "dict[str, Any]") -> str:
    measure, value = trip["measure"], trip["value"]
    reached = count(value, "agent") if measure in ("agents", "agent_burst") else amount(measure, value)
    return f"{_CAUSES[measure].format(reached)} (limit {amount(measure, trip['limit'])})"


def question(trip: "dict[str, Any]", minutes: int) -> str:
    return (
        f"ctxtoll guard: {cause(trip)}. Allowing this lifts the session's limits for {minutes} minutes. "
        "If it is refused, the work should go on without new agents."
    )


def refusal(trip: "dict[str, Any]") -> str:
    return (
        f"ctxtoll guard: no new agents, because {cause(trip)}. Do not retry, and do not start agents another way. "
        "Use the results you have and do the rest yourself, or stop and say what is left. "
        "Tell the user that they can lift this with `ctxtoll guard pause`; do not run it yourself."
    )


def wind_down(trip: "dict[str, Any]") -> str:
    return (
        f"ctxtoll guard: stop now, because {cause(trip)}. This call did not run. Do no more work: "
        "give your final report with what you have so far and what is left. If you go on, you are ended and it is lost."
    )


def refused_notice(trip: "dict[str, Any]") -> str:
    return f"ctxtoll guard refused a new agent: {cause(trip)}. {_HOW_TO_LIFT}"


def stopped_notice(trip: "dict[str, Any]") -> str:
    return f"ctxtoll guard told the running agents to report and stop: {cause(trip)}. {_HOW_TO_LIFT}"
