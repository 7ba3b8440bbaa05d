"""Days, weeks and months in one time zone. Everything stored is UTC; only this module cuts it into days."""

import os
from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.units import DAY_MS, MINUTE_MS

# Every zone's offset is a whole number of quarter hours, so no quarter spans two days anywhere.
QUARTER_MS = 15 * MINUTE_MS
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_EPOCH = date(1970, 1, 1)
_WEEK_MS = 7 * DAY_MS


def _zone_named(name: str) -> tzinfo:
    import zoneinfo  # Only a named zone needs the database.

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in zoneinfo.available_timezones():
            if known.lower() == name.lower():
                return zoneinfo.ZoneInfo(known)
        raise CtxtollError(f"Unknown time zone {name!r}.", "Use an IANA name such as Europe/Paris, or UTC.") from None


class Calendar:
    """The named zone, or with no name the system's."""

    def __init__(self, zone_name: str | None = None) -> None:
        self._zone = _zone_named(zone_name) if zone_name else None
        self.name = str(self._zone or os.environ.get("TZ") or datetime.now(UTC).astimezone().tzname())

    def moment(self, at_ms: float) -> datetime:
        return datetime.fromtimestamp(at_ms / 1000, UTC).astimezone(self._zone)

    def day(self, at_ms: float) -> date:
        return self.moment(at_ms).date()

    def start_ms(self, day: date) -> int:
        # Clamped, because the system's own zone cannot place dates far from now.
        day = min(max(day, date(1971, 1, 1)), date(2999, 1, 1))
        return int(datetime.combine(day, time(), self._zone).timestamp() * 1000)

    def end_ms(self, day: date) -> int:
        return self.start_ms(min(day, date.max - timedelta(1)) + timedelta(1))

    def _offset_ms(self, at_ms: int) -> int:
        return (self.moment(at_ms).utcoffset() or timedelta()) // timedelta(milliseconds=1)

    def offsets(self, first_ms: int, last_ms: int) -> list[tuple[int, int]]:
        """Each offset from UTC in force between two quarters, after the quarter from which it holds."""
        found = [(first_ms, self._offset_ms(first_ms))]
        for week_ms in range(first_ms, last_ms, _WEEK_MS):
            if self._offset_ms(week_ms + _WEEK_MS) != found[-1][1]:
                quarters = range(week_ms, week_ms + _WEEK_MS + 1, QUARTER_MS)
                change_ms = quarters[bisect_left(quarters, True, key=lambda at: self._offset_ms(at) != found[-1][1])]
                found.append((change_ms, self._offset_ms(change_ms)))
        return found


def day_numbered(days_since_epoch: int) -> date:
    return _EPOCH + timedelta(days_since_epoch)


def parse_day(text: str, today: date) -> date:
    """Read 2026-12-01, 20261201, today, yesterday, or 7d and 2w: the first of that many days that end today."""
    word = text.strip().lower()
    word = {"today": "1d", "yesterday": "2d"}.get(word, word)
    try:
        if word[-1:] in ("d", "w") and word[:-1].isdigit() and int(word[:-1]):
            return today - timedelta(int(word[:-1]) * (7 if word[-1] == "w" else 1) - 1)
        parts = word.replace("/", "-").replace(".", "-").split("-")
        if len(parts) == 3 and len(parts[0]) == 4:
            return date(*map(int, parts))
        return date.fromisoformat(word)
    except (ValueError, OverflowError):
        hint = "Put the year first (2026-12-01 or 20261201), or count days back (7d)."
        raise CtxtollError(f"Cannot read {text!r} as a day.", hint) from None


def week_start(day: date, first_weekday: str) -> date:
    return day - timedelta((day.weekday() - WEEKDAYS.index(first_weekday)) % 7)


def month_start(day: date, billing_day: int) -> date:
    """The latest billing day up to `day`. A month too short for it bills on its last day."""

    def billed(first: date) -> date:
        last = (first + timedelta(31)).replace(day=1) - timedelta(1)
        return first.replace(day=min(billing_day, last.day))

    first = day.replace(day=1)
    return billed(first) if billed(first) <= day else billed((first - timedelta(1)).replace(day=1))
