"""Finds the values in one result that a first question could ask for, each with its proof."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mcp_qa_eval.client.error_text import says_nothing_found
from mcp_qa_eval.core.credentials import is_secret_name, mask_possible_credentials
from mcp_qa_eval.core.json_values import JsonObject, leaves
from mcp_qa_eval.core.question import Call, Proof
from mcp_qa_eval.core.secrets import REDACTED
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import ToolCall, ToolResult
from mcp_qa_eval.expressions import markdown
from mcp_qa_eval.expressions.functions import as_text, unwrapped
from mcp_qa_eval.proofs.times import today
from mcp_qa_eval.proofs.volatility import may_not_last

STEADY_ZONES = ("UTC", "Asia/Tokyo")
"""Neither has daylight saving, so the hours between them are the same on any date."""
GOOD_RANK = 3
EMPTY_RANK = 8

_NAMING = frozenset({"name", "username", "title", "subject", "label", "filename", "login", "city", "author"})
_PAGING = frozenset({"next", "cursor", "more"})
_WRAPPERS = frozenset({"result", "content", "text", "output"})
_DEEPEST = 4
_MOST_ITEMS = 5
_MOST_LINES = 50

_LABEL = re.compile(r"[\W\d_]*+([A-Za-z][\w ]{0,30}?)[*_`]*:[*_`]* +\S")
_AMOUNT = re.compile(r"[$€£¥][\d,.]+|[\d,.]+ ?(?:%| [A-Za-z]+)|\d+(?:,\d{3})+(?:\.\d+)?")
_BOOLEAN = re.compile(r"true|false|yes|no|y|n|on|off|enabled|disabled|none|null|n/a|\W*", re.IGNORECASE)
_CALENDAR_WORDS = frozenset(
    {"now", "today", "second", "minute", "hour", "day", "weekday", "dow", "week", "month"}
    | {"quarter", "season"}
    | {"age", "ago", "since", "until", "remaining", "overdue", "expire", "date", "time", "datetime", "epoch"}
    | {"dst", "daylight", "offset", "utcoffset", "abbreviation", "abbr", "tzname"}
)
_CALENDAR_VALUE = re.compile(
    r"(?i:\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|tomorrow)\b"
    r"|\b(?:daylight|dst|(?:summer|standard) time)\b"
    r"|\A(?:mon|tues?|wed|thu|thurs?|fri|sat|sun)\b|\d ?(?:[ap]m|(?:second|minute|hour|day|week|month)s?)\b)"
    r"|\b(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
    r"|\d:\d\d|\b\d{4}-(?:\d\d|[WQ]\d+)\b|\b\d\d?[/.-]\d\d?[/.-]\d{4}\b|\b\d\d?/\d\d?/\d\d\b"
    r"|\b(?:[A-Z]{1,2}[SD]T|[CEW]ET|GMT)\b|UTC ?[-+]|(?<!\w)[-+](?:[\d.]+ ?h|\d{4})\b"
)


@dataclass(frozen=True)
class Candidate:
    call: ToolCall
    asks: str
    answer: str
    derive: str
    rank: int
    """Lower is better: a name says more than a number, which a model may hit by chance."""

    @property
    def prompt(self) -> str:
        sent = f" with {json.dumps(self.call.arguments, ensure_ascii=False)}" if self.call.arguments else ""
        return f"Call {self.call.name}{sent}. {self.asks} Give the value alone."

    @property
    def proof(self) -> Proof:
        step = Call(tool=self.call.name, name="result", arguments=self.call.arguments)
        return Proof(steps=(step,), derive=self.derive)


def candidates(call: ToolCall, data: Any) -> list[Candidate]:
    """The best first."""
    data, path = opened(data)
    found = _from_text(call, data, path) if isinstance(data, str) else _from_data(call, data, path, ())
    unsaid = (
        each for each in found if not re.search(rf"(?i)(?<!\w){re.escape(each.answer)}(?!\w)", each.prompt)
    )
    return sorted(unsaid, key=lambda each: each.rank)


def opened(data: Any) -> tuple[Any, str]:
    """A result without the wrapper that an SDK put around its text, and the expression for that."""
    text = unwrapped(data)
    if not (isinstance(data, dict) and isinstance(text, str) and data.keys() <= _WRAPPERS):
        return data, "result"
    inner = ToolResult(text=text).data
    return (inner, "from_json(result)") if isinstance(inner, dict | list) else (text, "result")


def fields(text: str) -> dict[str, str]:
    """The first value of each label."""
    lines = text.splitlines()[:_MOST_LINES]
    labels = dict.fromkeys(found[1].strip() for found in map(_LABEL.match, lines) if found)
    return {label: value for label in labels if (value := markdown.field("\n".join(lines), label))}


def is_private(label: str, text: str) -> bool:
    return is_secret_name(label) or REDACTED in mask_possible_credentials(text, lambda _: REDACTED)


def _lasts(label: str, value: Any) -> bool:
    """Whether it is fit for an answer: short, and no boolean, secret, time or generated id."""
    if not isinstance(value, str | int | float):
        return False
    text = as_text(value)
    is_plain = len(text) <= 80 and text.isprintable() and text == " ".join(text.split())
    is_boolean = _BOOLEAN.fullmatch(text) or words_of(label)[:1] in (["is"], ["has"], ["can"])
    this_year = today().year
    is_date = _CALENDAR_VALUE.search(text) or text in map(str, range(this_year - 1, this_year + 2))
    is_unfit = is_boolean or is_date or _is_about_time(label) or is_private(label, text)
    return is_plain and not (is_unfit or may_not_last(label, value))


def _is_about_time(label: str) -> bool:
    return any(word.removesuffix("s") in _CALENDAR_WORDS for word in words_of(label))


def _is_steady_difference(call: ToolCall, label: str, value: Any) -> bool:
    """A server about time may have nothing else that lasts."""
    is_nine_hours = re.fullmatch(r"[-+]?9(?:\.0)? ?(?:h|hours)?", as_text(value)) is not None
    return is_nine_hours and "difference" in words_of(label) and {*STEADY_ZONES} <= {*leaves(call.arguments)}


def _rank(key: str, value: Any) -> int:
    if not isinstance(value, str) or re.fullmatch(r"[-+\d.]+", value):
        return 4
    if len(value) > 30 or value.endswith(".") or re.match(r"\d+ ", value):
        # A model may well copy a sentence with a small slip.
        return 6
    return 0 if _NAMING & set(words_of(key)) and "/" not in value else 2


def _asking(call: ToolCall, asks: str, label: str, value: Any, derive: str, penalty: int = 0) -> Candidate:
    """An amount is asked for as a number, since `$1,234.50` can be written in many ways."""
    if isinstance(value, str) and _AMOUNT.fullmatch(value) and (number := markdown.number(value)) is not None:
        asks, value, derive = f"{asks} Write it as a plain number.", float(number), f"number({derive})"
    return Candidate(call, asks, as_text(value), derive, _rank(label, value) + penalty)


def _from_text(call: ToolCall, text: str, path: str) -> Iterator[Candidate]:
    lines = [line.strip() for line in text.strip().splitlines()]
    if not lines or says_nothing_found(text):
        return
    rows, labelled, sections = list(markdown.table(text)), fields(text), markdown.sections(text)
    yield from _from_items(call, rows, f"table({path})", "its table")
    for label, value in labelled.items():
        if _lasts(label, value) or _is_steady_difference(call, label, value):
            yield _asking(
                call, f'What is the first "{label}" in it?', label, value, f"field({path}, '{label}')", 1
            )
    if sections and _lasts("", title := sections[0]["title"]):
        yield Candidate(call, "What is its first heading?", title, f"sections({path})[0].title", 6)
    # A line that names what it gives, as "The token is x" does, is its own label.
    is_prose = not (rows or sections or re.search(r"\w[*_`]*[:=]|:\Z", lines[0]))
    if is_prose and _lasts("", lines[0]) and not any(map(is_secret_name, words_of(lines[0]))):
        if len(lines) == 1 and not _is_about_time(call.name):
            yield Candidate(call, "What text does it return?", lines[0], f"trim({path})", 3)
        elif len(lines) > 1:
            yield Candidate(call, "What is its first line?", lines[0], f"trim(lines(trim({path}))[0])", 6)
    if rows:
        yield Candidate(call, "How many rows has its table?", str(len(rows)), f"length(table({path}))", 7)
    elif 1 < (filled := sum(map(bool, lines))) <= 30:
        derive = f"length(lines({path})[?trim(@) != ''])"
        yield Candidate(call, "How many lines with text does it return?", str(filled), derive, 7)


def _from_data(
    call: ToolCall, value: Any, root: str, keys: tuple[str, ...], paged: bool = False
) -> Iterator[Candidate]:
    path = ".".join([root, *map(_field, keys)])
    # The SDKs wrap a bare value in `result`, which a model never sees.
    name = ".".join(keys[keys[:1] == ("result",) :])
    inside = f'"{name}"' if name else "its result"
    key = keys[-1] if keys else ""
    if isinstance(value, dict):
        paged = paged or any(item and _PAGING & set(words_of(key)) for key, item in value.items())
        for inner, item in value.items():
            if len(keys) < _DEEPEST and inner.isprintable() and not is_secret_name(inner):
                yield from _from_data(call, item, root, (*keys, inner), paged)
    elif isinstance(value, list):
        yield from _from_items(call, value, path, inside)
        if not paged:
            asks = f"How many items are in {inside}?"
            yield Candidate(call, asks, str(len(value)), f"length({path})", 6 if value else EMPTY_RANK)
    elif (_lasts(key, value) and not _is_about_time(name or call.name)) or _is_steady_difference(
        call, key, value
    ):
        yield _asking(call, f"What is {inside}?", key, value, path)


def _from_items(call: ToolCall, items: list[Any], path: str, inside: str) -> Iterator[Candidate]:
    """An item is picked by a value that only it has, since its position may change."""
    records: list[JsonObject] = [item for item in items if isinstance(item, dict)]
    seen = Counter((key, str(value)) for record in records for key, value in record.items())
    for record in records[:_MOST_ITEMS]:
        fit = {key: value for key, value in record.items() if key.isprintable() and _lasts(key, value)}
        unique = [key for key, value in fit.items() if isinstance(value, str) and seen[key, value] == 1]
        if not unique:
            continue
        anchor = min(unique, key=lambda key: _rank(key, fit[key]))
        literal = json.dumps(fit[anchor], ensure_ascii=False).replace("`", "\\u0060")
        # In a list of settings, one column is the label of another.
        labels = [value for value in record.values() if isinstance(value, str)]
        for key, value in fit.items():
            is_setting = len(record) == 2 or "value" in words_of(key)
            is_fit = all(_lasts(label, value) for label in labels if is_setting and label != value)
            if is_fit and as_text(value).casefold() not in fit[anchor].casefold():
                asks = f'In {inside}, what is the "{key}" of the item whose "{anchor}" is "{fit[anchor]}"?'
                derive = f"{path}[?{_field(anchor)} == `{literal}`] | [0].{_field(key)}"
                yield _asking(call, asks, key, value, derive, 1)


def _field(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key)
