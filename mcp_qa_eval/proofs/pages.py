"""Finds where a result says that its list goes on, in text or in the fields around a JSON list."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.expressions.markdown import page_of, shown_of

ENVELOPES = frozenset(
    {"meta", "_meta", "pagination", "paging", "page_info", "pageInfo", "_links", "response_metadata"}
)
"""Fields that describe a list, and hold none of its data."""

_LONGEST_FOOTER = 160
MORE = re.compile(
    r'"?\b(?:next[_ ]?(?:page[_ ]?)?(?:token|cursor|page|offset)|continuation_?token)\\?"?\**\s*[:=]\**\s*'
    r'(?:\\?"[^"\\]+\\?"|`?(?!(?:null|none|nil|false|0)\b)\w[\w=-]*)'
    r'|"?\bhas[_ ]?(?:more|next(?:_?page)?)\\?"?\**\s*[:=]\**\s*(?:true|yes)'
    r"|(?<![a-z])(?:use|pass|set|with) `?(?:offset|cursor|page)`?[=:] ?[\"`]?[\w-]+"
    r"|(?<!no )\bmore (?:\w+ )?(?:are )?available|\b[1-9]\d* more (?:results|items|rows|pages?)\b"
    r"|(?:\.\.\.|…) ?and [1-9]\d* more\b|(?<=\n)[(\[]\+?[1-9]\d* more\b[^\n)\]]{0,30}[)\]]",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r"(?<=\n)[^\n|]{0,60}(?<![^\W_])"
    r"(?:(?:continue|after|cursor)\**[=:][ *`\"]*(?!null|none)\w|(?:on|for|see) page \d)[^\n]*\s*\Z",
    re.IGNORECASE,
)
_PAGE_FIELDS = [
    re.compile(rf'"(?:{name})\\?": ?(\d{{1,9}})\b', re.IGNORECASE)
    for name in ("page|current_?page", "pages|last_?page|total_?pages|page_?count")
]
_TOTAL = re.compile(r"total( (?:count|results|hits|items|records|matches))?")
_OF_A_PAGE = frozenset({"page", "limit", "offset"})


def says_more(text: str) -> str | None:
    if found := MORE.search(text) or _GOES_ON.search(text[-_LONGEST_FOOTER:]):
        return found[0][:60]
    # Only where a list says it: a record in the middle may quote a "page 2 of 9".
    ends = f"{text[:_LONGEST_FOOTER]}\n{text[-_LONGEST_FOOTER:]}"
    if (page := page_of(ends)) and page[0] < page[1]:
        return f"page {page[0]} of {page[1]}"
    at, last = (pattern.search(ends) for pattern in _PAGE_FIELDS)
    if at and last and 0 < int(at[1]) < int(last[1]):
        return f"page {at[1]} of {last[1]}"
    if (shown := shown_of(ends)) and shown[0] < shown[1]:
        return f"up to {shown[0]} of {shown[1]}"
    return None


def envelope_says_more(data: Any, seen: int) -> str | None:
    """`seen` is how many items this page and those before it listed."""
    if not (seen and isinstance(data, dict)):
        return None
    fields = list(_fields(data, ()))
    # A bare total beside a list may be an order's price.
    is_a_page = any(not _OF_A_PAGE.isdisjoint(words_of(path[-1])) for path, _ in fields)
    for path, value in fields:
        total = _TOTAL.fullmatch(" ".join(words_of(path[-1])))
        if total and (total[1] or is_a_page) and isinstance(value, int) and value > seen:
            return f"{seen} of {value}"
        if value and _points_on(path, value):
            return f"{'.'.join(path)}: {json.dumps(value)}"[:60]
    return None


def _points_on(path: tuple[str, ...], value: Any) -> bool:
    """A record may have a `next_review`, so a field outside the paging must hold a flag or an address."""
    words = words_of(" ".join(path))
    if value is True:
        return words_of(path[-1])[:1] == ["more"]
    return "next" in words and (path[0] in ENVELOPES or "://" in str(value))


def _fields(data: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in data.items():
        if isinstance(value, dict) and len(path) < 2:
            yield from _fields(value, (*path, key))
        elif not isinstance(value, dict | list):
            yield (*path, key), value
