"""Finds times in evidence, and tells a clock that moved on from data that changed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from mcp_qa_eval.proofs.evidence import Path, field_of, key_of

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_DAY = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d|{_WEEKDAY}(?:{_MONTH} \d\d?,? \d{{4}}|\d\d? {_MONTH} \d{{4}}))"
_CLOCK = r"\d\d?:\d\d:\d\d(?:\.\d+)?"
_ZONE = r"(?: ?[AP]M)?(?:Z| ?[-+]\d\d:?\d\d| UTC| GMT)?"
_CTIME = rf"{_WEEKDAY}{_MONTH}  ?\d\d? {_CLOCK}(?: [A-Z]{{3,4}})? \d{{4}}"
_LOCAL_DAY = r"\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
_AGE = r"just now|(?:\d{1,4}|an?) (?:second|minute|hour|day|week|month|year)s? ago"
TIME = (
    rf"(?<![0-9A-Za-z])(?:{_DAY}(?:(?:T|,? | at )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?{_ZONE})?"
    rf"|{_CTIME}|(?:{_LOCAL_DAY},? )?{_CLOCK}{_ZONE}|{_AGE})(?![0-9A-Za-z])"
)
TIMES = re.compile(TIME)

_DAY_FORMATS = ("%Y/%m/%d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z")
_FORMATS = (*(day + clock for day in _DAY_FORMATS for clock in _CLOCK_FORMATS), "%b %d %H:%M:%S %Y")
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
    for spelling in _FORMATS:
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
    fields = {field_of(reading.path) for reading in readings if reading.shift}
    alike = [reading for reading in readings if field_of(reading.path) in fields]
    if any(reading.shift <= timedelta() for reading in alike):
        return False
    if not alike or _moved_together(alike):
        return True
    return pinned_on is not None and all(_moved_by(today() - pinned_on, reading) for reading in alike)


def _moved_together(readings: Sequence[Reading]) -> bool:
    """Whether the times of several records moved equally. In one record, that could be an edit."""
    records = {each.path[:-1] if key_of(each.path[-1:]) else each.path for each in readings}
    finest = min(readings, key=lambda each: each.grain)
    return (
        len(records) > 1
        and len({each.then for each in readings}) > 1
        and all(abs(each.shift - finest.shift) < each.grain for each in readings)
    )


def _moved_by(passed: timedelta, reading: Reading) -> bool:
    """To within a day, as the hour of pinning and the server's time zone are unknown."""
    if reading.grain == _ONE_DAY:
        return bool(passed) and abs(reading.shift - passed) <= _ONE_DAY
    # People move an appointment by a round amount; a clock seldom does.
    by_chance = reading.grain == timedelta(minutes=1) and reading.shift % timedelta(minutes=15)
    return bool(by_chance) and abs(reading.shift - passed) < _ONE_DAY
