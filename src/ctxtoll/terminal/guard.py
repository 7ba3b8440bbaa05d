"""`ctxtoll guard status`."""

from rich.console import RenderableType
from rich.text import Text

from ctxtoll.core.units import MINUTE_MS, count, dollars, duration, printable, tokens
from ctxtoll.live.guard import MEASURES
from ctxtoll.live.guard_status import GuardStatus, Standing, Trip
from ctxtoll.live.guard_words import amount
from ctxtoll.terminal.console import heading, make_console, show, table

_LIMIT_NAMES = (
    "Session's spend in 10 minutes",
    "Machine's spend in 10 minutes",
    "Agents launched in 10 minutes",
    "Agents launched in 30 seconds",
    "Context held by running agents",
    "Tokens that agents re-read in a minute",
)
_STATES = {"calm": "green", "asking": "yellow", "stopping": "red", "lifted": "cyan"}


def state_text(row: Standing, now_ms: int) -> Text:
    return Text(f"{row.state} for {duration(row.until_ms - now_ms)}" if row.until_ms else row.state, _STATES[row.state])


def _trip(trip: Trip, now_ms: int) -> Text:
    agents = count(trip.times, "agent")
    did = {
        "asked": f"asked about {agents}",
        "refused": f"refused {agents}",
        "told": f"told {agents} to report",
        "ended": f"ended {agents}",
    }.get(trip.action, "you allowed more agents")
    when = f"{duration(now_ms - trip.at_ms)} ago" if now_ms - trip.at_ms >= MINUTE_MS else "Just now"
    return Text.assemble(f"{when}, {printable(trip.name)}: {did}", (trip.cause and f"\n  {trip.cause}", "dim"))


def draw_guard(status: GuardStatus) -> None:
    console, now_ms = make_console(), status.at_ms
    title = heading("The guard is on", f"{dollars(status.machine_usd)} at list price on this machine in 10 minutes")
    if status.paused_until_ms:
        title = heading(f"The guard is paused for {duration(status.paused_until_ms - now_ms)}", "ctxtoll guard resume")
    if not status.enabled:
        title = heading("The guard is off", "ctxtoll enable guard")
    limits = [
        [name, *(amount(measure, getattr(status.limits, f"{level}_{measure}")) for level in ("ask", "stop"))]
        for name, measure in zip(_LIMIT_NAMES, MEASURES, strict=True)
    ]
    parts: list[RenderableType] = [title, "", table(["Limit", ">Asks at", ">Stops at"], limits, console.width)]
    if status.sessions:
        rows: list[list[str | Text]] = [
            [
                row.name,
                dollars(row.cost_usd),
                str(row.agents),
                tokens(row.agent_context_tokens),
                state_text(row, now_ms),
            ]
            for row in status.sessions
        ]
        parts += ["", table(["~Session", ">Spend", ">Agents", ">Their context", "State"], rows, console.width, [3, 2])]
    if status.trips:
        parts += ["", heading("Trips"), *(_trip(trip, now_ms) for trip in status.trips)]
    if status.budgets:
        parts += [
            "",
            heading("Budgets"),
            *(Text(use.text, "" if use.state == "ok" else "yellow") for use in status.budgets),
        ]
    if any(row.state in ("asking", "stopping") for row in status.sessions):
        parts += ["", "To lift the limits for a while: ctxtoll guard pause"]
    show(*parts, console=console)
