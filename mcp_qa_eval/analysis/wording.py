"""What a question asks for, and which values it gives. English only."""

import re
import unicodedata
from calendar import monthrange
from datetime import date, timedelta

from mcp_qa_eval.checks.loose import MONTHS
from mcp_qa_eval.core.text import words_of

EVERYTHING = ("all", "any", "*", "ALL", "ANY")
"""Values that lift a filter."""
SWITCHES = (*EVERYTHING, "true", "false")

_STEM = 4
_MONTHS = {name: number for number, name in enumerate(MONTHS, 1)}
_FILLER = frozenset(
    {"the", "and", "for", "are", "was", "were", "has", "have", "had", "its", "their", "with", "that", "this"}
    | {"what", "which", "who", "how", "many", "much", "does", "did", "give", "from", "not", "all", "one"}
)
_COMPUTED = r"how (?:many|much|long)|number of|count|total|sum|together|average|mean|difference|percent\w*"
_RANKED = r"most|least|last|(?:lat|new|old|earli|high|low|larg|small|bigg|long|short|cheap|few)est"
_TALLIED = r"most(?! recent| expensive)|fewest|in all|total|combined"


def _has(words: str, prompt: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b", prompt, re.IGNORECASE))


def asks_to_compute(prompt: str) -> bool:
    return _has(_COMPUTED, prompt)


def asks_to_tally(prompt: str) -> bool:
    """Such as who has the most, which no one row can say."""
    return _has(_TALLIED, prompt)


def asks_of_all(prompt: str) -> bool:
    """Every row must be seen to answer it."""
    return _has(f"{_COMPUTED}|{_RANKED}", prompt)


def is_asked(value: str | None, prompt: str) -> bool:
    """The question has all its words, so a model need not be told of it."""
    words = set(words_of(prompt))
    words |= {
        spelt for name in words & _MONTHS.keys() for spelt in (f"{_MONTHS[name]}", f"{_MONTHS[name]:02}")
    }
    wanted = words_of(value or "")
    return bool(wanted) and all({word, word.lstrip("0"), f"{word}s"} & words for word in wanted)


def is_a_condition(value: str | None, prompt: str) -> bool:
    """The question has one of its words in some form, or names its day, or a period that it bounds."""
    if day := day_of(value):
        return is_asked(str(day.day), prompt) or _bounds_a_period(day, prompt)
    words = [] if value in EVERYTHING else words_of(value or "")
    return any(is_asked(word, prompt) or stems(word) & stems(prompt) for word in words)


def _bounds_a_period(day: date, prompt: str) -> bool:
    if day in (date.min, date.max):
        return False
    before, after = day - timedelta(1), day + timedelta(1)
    edges = [day, before] if day.day == 1 else [day] * (after.day == 1)
    periods = ("%Y-%m", "%Y") if before.year != after.year else ("%Y-%m",)
    return any(is_asked(edge.strftime(period), prompt) for edge in edges for period in periods)


def day_of(value: str | None) -> date | None:
    """Of a month, its first."""
    try:
        return date.fromisoformat(f"{value}-01"[:10].replace("/", "-"))
    except ValueError:
        return None


def ends_a_month(value: str | None) -> bool:
    return (day := day_of(value)) is not None and day.day == monthrange(day.year, day.month)[1]


def is_respelt(first: str | None, second: str | None) -> bool:
    """They differ only in case, accents, spaces or punctuation."""
    plain = (unicodedata.normalize("NFKD", (text or "").casefold()) for text in (first, second))
    return len({"".join(filter(str.isalnum, text)) for text in plain}) == 1


def has_its_shape(first: str, second: str) -> bool:
    """They differ only in their digits."""
    return re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)


def stems(text: str) -> set[str]:
    return {word[:_STEM] for word in words_of(text) if len(word) > 2 and word not in _FILLER}
