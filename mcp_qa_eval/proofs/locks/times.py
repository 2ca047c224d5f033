"""Finds times in evidence, and tells a clock that moved on from data that changed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from mcp_qa_eval.proofs.locks.evidence import Path, field_of

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_DAY = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d|{_WEEKDAY}(?:{_MONTH} \d\d?,? \d{{4}}|\d\d? {_MONTH} \d{{4}}))"
_ZONE = r"(?: ?[AP]M)?(?:Z| ?[-+]\d\d:?\d\d| UTC| GMT)?"
_AGE = r"just now|(?:\d{1,4}|an?) (?:second|minute|hour|day|week|month|year)s? ago"
TIME = (
    rf"(?<![0-9A-Za-z])(?:{_DAY}(?:(?:T|,? | at )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?{_ZONE})?"
    rf"|\d\d?:\d\d:\d\d(?:\.\d+)?{_ZONE}|{_AGE})(?![0-9A-Za-z])"
)
TIMES = re.compile(TIME)

_DAY_FORMATS = ("%Y/%m/%d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z")
_ONE_DAY = timedelta(days=1)


def moment(value: object) -> datetime | None:
    """The time that a value names, as text or as seconds or milliseconds since 1970."""
    if isinstance(value, int | float):
        seconds = value / 1000 if 1e12 < value < 4e12 else value
        return datetime.fromtimestamp(seconds, UTC) if 1e9 < seconds < 4e9 else None
    if not isinstance(value, str) or not TIMES.fullmatch(value):
        return None
    text = re.sub(rf"^{_WEEKDAY}|,| at| UTC| GMT", "", value)
    with suppress(ValueError):
        return _zoned(datetime.fromisoformat(text))
    for spelling in (day + clock for day in _DAY_FORMATS for clock in _CLOCK_FORMATS):
        with suppress(ValueError):
            return _zoned(datetime.strptime(text, spelling))
    return None


def _zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class Reading:
    """One time in the evidence, as it was pinned and as it is now."""

    path: Path
    then: datetime
    now: datetime

    @property
    def shift(self) -> timedelta:
        return self.now - self.then

    @property
    def grain(self) -> timedelta:
        for unit, grain in (("second", "seconds"), ("minute", "minutes"), ("hour", "hours")):
            if getattr(self.then, unit) or getattr(self.now, unit):
                return timedelta(**{grain: 1})
        return _ONE_DAY


def follows_the_clock(readings: Sequence[Reading], pinned_on: date | None) -> bool:
    """Whether the times that moved did so only because the server was seeded later.

    Two quick starts cannot show this of a date, nor can two replays on one server show it of any time.
    """
    moved = [reading for reading in readings if reading.shift]
    if not moved:
        return True
    if pinned_on and all(_by_the_days_passed(reading, today() - pinned_on) for reading in moved):
        return True
    fields = {field_of(reading.path) for reading in moved}
    finest = min(moved, key=lambda reading: reading.grain)
    together = all(
        abs(reading.shift - finest.shift)
        < reading.grain + (finest.grain if reading.grain < _ONE_DAY else timedelta())
        for reading in readings
        if field_of(reading.path) in fields
    )
    records = {
        reading.path[:-1] if isinstance(reading.path[-1], str) else reading.path
        for reading in moved
        if reading.path
    }
    several = len(records) > 1 and len({reading.then for reading in moved}) > 1
    return together and several and finest.shift > timedelta()


def _by_the_days_passed(reading: Reading, passed: timedelta) -> bool:
    if reading.grain < timedelta(minutes=1) or reading.shift < timedelta():
        return False
    # A day either way, as the hour of pinning and the server's time zone are unknown.
    return abs(reading.shift - passed) <= _ONE_DAY if passed else reading.shift < _ONE_DAY
