"""The policies that a replay prices, and how a user would adopt each."""

from msgspec import Struct

from ctxtoll.core.prices import NEVER
from ctxtoll.core.window import DEFAULT_COMPACT_WINDOW

NOTHING, COLD_ONLY, AUTOPILOT, FORESIGHT = "", "cold-cache", "autopilot", "foresight"
DEFAULT, BEST = "default", "best"


class Plan(Struct, frozen=True, omit_defaults=True):
    """What is done otherwise than by the client as it ships. The last three apply to main conversations only."""

    # Compact where the record did, and never else. This alone buys no summary: the record's total has none either.
    as_recorded: bool = False
    compact_window: int = DEFAULT_COMPACT_WINDOW
    distilling: str = NOTHING
    filter: bool = False
    split_requests: int = NEVER
    floor_cut: float = 0
    cache_seconds: int = 0


class Outcome(Struct, array_like=True, gc=False):
    """`carried_tokens` sums the contexts of the conversation's own requests. The others are extra requests or edits."""

    cost_usd: float = 0
    carried_tokens: float = 0
    summaries: int = 0
    distillations: int = 0
    recalls: int = 0

    def add(self, other: "Outcome") -> None:
        self.cost_usd += other.cost_usd
        self.carried_tokens += other.carried_tokens
        self.summaries += other.summaries
        self.distillations += other.distillations
        self.recalls += other.recalls


class Lever(Struct, frozen=True):
    """Levers of one `family` exclude each other."""

    family: str
    plan: Plan
    title: str
    command: str


def _compacting(thousands: int) -> Lever:
    plan = Plan(compact_window=thousands * 1000)
    return Lever("compact", plan, f"Let the client compact at {thousands}k", f"claude --autocompact {thousands}k")


def _caching(seconds: int, name: str) -> Lever:
    command = f"""claude --settings '{{"promptCacheTtl":"{name}"}}'"""
    return Lever("cache", Plan(cache_seconds=seconds), f"Keep the cache for {name}", command)


LEVERS = {
    **{f"compact-{thousands}k": _compacting(thousands) for thousands in (300, 200, 150, 130)},
    "split-40": Lever("split", Plan(split_requests=40), "Start a new session every 40 requests", "/clear"),
    COLD_ONLY: Lever(
        "autopilot", Plan(distilling=COLD_ONLY), "Distil on a cold cache", "ctxtoll enable autopilot --cold-only"
    ),
    AUTOPILOT: Lever("autopilot", Plan(distilling=AUTOPILOT), "Distil whenever it pays", "ctxtoll enable autopilot"),
    "lower-floor": Lever("floor", Plan(floor_cut=0.25), "Lower the floor by a quarter", "ctxtoll floor audit"),
    "cache-5m": _caching(300, "5m"),
    "cache-1h": _caching(3600, "1h"),
    "filter": Lever("filter", Plan(filter=True), "Shorten command output", "ctxtoll enable filter"),
}


def combined(names: tuple[str, ...]) -> Plan:
    default, plans = Plan(), [LEVERS[name].plan for name in names]
    fields = [(field, getattr(plan, field)) for plan in plans for field in Plan.__struct_fields__]
    return Plan(**{field: value for field, value in fields if value != getattr(default, field)})
