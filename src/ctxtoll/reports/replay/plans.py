"""The policies that a replay prices, and how a user would adopt each."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import asdict, replace

from ctxtoll.core.prices import NEVER
from ctxtoll.core.window import LARGE_WINDOW, compaction_tokens

NOTHING, COLD_ONLY, AUTOPILOT, FORESIGHT = "", "cold-cache", "autopilot", "foresight"
DEFAULT, BEST = "default", "best"
# A lever that saves less than this share is not worth adopting.
_WORTHWHILE = 0.002


class Plan(Struct, frozen=True, cache_hash=True):
    """What is done otherwise than by the client as it ships. The last three apply to main conversations only."""

    # Compact where the record did, and never else. This alone buys no summary: the record's total has none either.
    as_recorded: bool = False
    # The context at which the client compacts, unless the model's window is smaller.
    compact_tokens: int = compaction_tokens(LARGE_WINDOW)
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
    """Levers of one `family` exclude each other. `command` adopts it for good, and `catch` is what its figure omits."""

    family: str
    plan: Plan
    title: str
    command: str
    catch: str = ""


def _compacting(thousands: int) -> Lever:
    plan = Plan(compact_tokens=compaction_tokens(LARGE_WINDOW, settings={"autoCompactWindow": thousands * 1000}))
    title, catch = f"Let the client compact at {thousands}k", "each summary drops detail"
    # Unlike the flag of that name, the slash command is saved: for the model in use, under `modelSettings`.
    return Lever("compact", plan, title, f"/autocompact {thousands}k", catch)


def _caching(seconds: int, name: str) -> Lever:
    command = f'"promptCacheTtl": "{name}" in settings.json'
    return Lever("cache", Plan(cache_seconds=seconds), f"Keep the cache for {name}", command)


def _distilling(when: str, title: str, option: str = "") -> Lever:
    catch = "old results must be recalled"
    return Lever(AUTOPILOT, Plan(distilling=when), title, f"ctxtoll enable autopilot{option}", catch)


LEVERS = {
    **{f"compact-{thousands}k": _compacting(thousands) for thousands in (300, 200, 150, 130)},
    "split-40": Lever(
        "split",
        Plan(split_requests=40),
        "Hand over to a new session every 40 requests",
        "/clear",
        "hopeful: it assumes that a 1,500-token note is enough",
    ),
    COLD_ONLY: _distilling(COLD_ONLY, "Distil on a cold cache", " --cold-only"),
    AUTOPILOT: _distilling(AUTOPILOT, "Distil whenever it pays"),
    "lower-floor": Lever(
        "floor", Plan(floor_cut=0.25), "Lower the floor", "ctxtoll floor audit", "if a quarter of it can go"
    ),
    "cache-5m": _caching(300, "5m"),
    "cache-1h": _caching(3600, "1h"),
    "filter": Lever("filter", Plan(filter=True), "Shorten command output", "ctxtoll enable filter"),
}


def combined(names: Iterable[str], base: Plan) -> Plan:
    shipped = asdict(Plan())
    fields = [field for name in names for field in asdict(LEVERS[name].plan).items()]
    return replace(base, **{field: value for field, value in fields if value != shipped[field]})


def worthwhile(costs_usd: dict[str, float], without_usd: float) -> dict[str, str]:
    """The lever that saves most in each family where one saves at all, by family, the greatest saving first."""
    chosen: dict[str, str] = {}
    for name in sorted(costs_usd, key=costs_usd.__getitem__):
        if costs_usd[name] < without_usd * (1 - _WORTHWHILE):
            chosen.setdefault(LEVERS[name].family, name)
    return chosen
