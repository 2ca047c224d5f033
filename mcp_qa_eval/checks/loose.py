"""Whether two answers differ in form alone. Order, sign, unit and currency are never form."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from mcp_qa_eval.core.text import folded

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = rf"(?P<month>{'|'.join([*MONTHS, 'sept', *(name[:3] for name in MONTHS)])})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day,? )?"
_DATES = [
    re.compile(rf"(?<![\w./-]){_WEEKDAY}{spelling}(?![\w/-]|\.\d)")
    for spelling in (
        r"(?P<year>\d{4})([-/])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
        rf"{_DAY}(?: of |[ -]){_MONTH},?[ -](?P<year>\d{{4}})",
        r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d{4})",
    )
]

_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?:[,']\d{3})+(?![\d']|,\d)")
_SPACED = re.compile(r"\W?[1-9]\d{0,2}(?: \d{3})+(?:\.\d+)?(?: ?\W)?")
_CURRENCY = "$¢£¥\u20a0-\u20c0"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>[#{_CURRENCY}]?) ?(?P<inner_sign>-?)(?P<whole>\d+)(?:\.(?P<fraction>\d+))?"
    rf" ?(?P<after>[%{_CURRENCY}]?)"
)
_BITS = re.compile(r"(\d ?[KMGT]i?)b\b")  # 5 Mb is not 5 MB.
_BETWEEN_ITEMS = re.compile(r" ?,(?: and)? ?| and ")
_WRAPPERS = {'"': '"', "'": "'", "`": "`", "*": "*", "«": "»"}


def is_loosely(expected: str, got: str) -> bool:
    # A reply may put underscores around its answer, but those of `__init__` are part of the name.
    replies = [_items(form) for form in _unwrapped(got, _WRAPPERS | {"_": "_"})]
    return any(
        len(wanted) == len(given) and all(map(_same_item, wanted, given))
        for wanted in map(_items, _unwrapped(expected, _WRAPPERS))
        for given in replies
    )


def _unwrapped(text: str, wrappers: dict[str, str]) -> Iterator[str]:
    """The text, and what is left as each pair of quotes or emphasis, or a final full stop, comes off."""
    text = folded(_BITS.sub(r"\1bit", html.unescape(text))).replace("−", "-")
    yield text
    for _ in range(8):
        if text.endswith((".", "。")) and not text.endswith(".."):
            text = text[:-1].rstrip()
        elif len(text) > 2 and wrappers.get(text[0]) == text[-1]:
            text = text[1:-1].strip()
        else:
            return
        if text:
            yield text


def with_iso_dates(text: str) -> str:
    """`text` is folded."""
    for spelling in _DATES:
        text = spelling.sub(_as_iso_date, text)
    return text


def _items(text: str) -> list[str]:
    text = with_iso_dates(text)
    if _SPACED.fullmatch(text):
        text = text.replace(" ", "")
    return _BETWEEN_ITEMS.split(_GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), text))


def _as_iso_date(found: re.Match[str]) -> str:
    parts = found.groupdict()
    if "first" in parts:
        month, day = sorted([int(parts["first"]), int(parts["second"])])
        if month != day <= len(MONTHS):
            return found[0]  # It reads two ways.
    else:
        names = [name[:3] for name in MONTHS]
        month = int(parts["month"]) if parts["month"].isdigit() else names.index(parts["month"][:3]) + 1
        day = int(parts["day"])
    with suppress(ValueError):
        return date(int(parts["year"]), month, day).isoformat()
    return found[0]


def _same_item(wanted: str, given: str) -> bool:
    first, second = _AMOUNT.fullmatch(wanted), _AMOUNT.fullmatch(given)
    if not (first and second):
        return wanted == given
    symbols = {each["before"] + each["after"] for each in (first, second)} - {""}
    fractions = {each["fraction"] or "" for each in (first, second)}
    # $1.50 is 1.5, and 3.0 is 3. But 1.10 may be a version, and is not 1.1.
    if symbols - {"#"} or "" in fractions:
        fractions = {fraction.rstrip("0") for fraction in fractions}
    wholes = {each["sign"] + each["inner_sign"] + each["whole"] for each in (first, second)}
    return len(symbols) <= 1 and len(wholes) == len(fractions) == 1
