"""Compares an answer with the pinned one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from mcp_qa_eval.core.question import Match, MatchKind
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.trial import Verdict
from mcp_qa_eval.expressions.patterns import ExpressionError, search

# No leading zeros: 01400513 is an id, and 1400513 is another.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
# Digits, and the Latin, Greek and Cyrillic letters. Chinese and Japanese put no space between words.
_IN_WORD = r"[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0386-\u052f\u1e00-\u1eff]"
_DECORATION = "\"'`*“”‘’"


def as_number(text: str) -> Decimal | None:
    text = text.replace("−", "-")
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.casefold())


def _exact(expected: str, got: str, _: Match) -> bool:
    return expected == got


def _ignoring_case(expected: str, got: str, _: Match) -> bool:
    return expected.casefold() == got.casefold()


def _number(expected: str, got: str, match: Match) -> bool:
    wanted, given = as_number(expected), as_number(got)
    if wanted is None or given is None:
        return expected == got
    return abs(given - wanted) <= Decimal(str(match.tolerance)) * (abs(wanted) if match.relative else 1)


def _boolean(expected: str, got: str, _: Match) -> bool:
    wanted = as_boolean(expected)
    return expected == got if wanted is None else wanted == as_boolean(got)


def _unordered(expected: str, got: str, match: Match) -> bool:
    def items(text: str) -> Counter[str]:
        return Counter(item.strip() for item in text.split(match.separator) if item.strip())

    return expected == got or (bool(items(expected)) and items(expected) == items(got))


def _contains(expected: str, got: str, _: Match) -> bool:
    """As whole words and whole numbers: "12", "2.5" and "-2" do not contain 2."""
    before = r"(?<!\d[.,])(?<!(?<!\w)[-−.])" if expected[:1].isdigit() else ""
    after = r"(?![.,]\d)" if expected[-1:].isdigit() else ""
    if re.match(_IN_WORD, expected):
        before += f"(?<!{_IN_WORD})"
    if re.match(_IN_WORD, expected[-1:]):
        after += f"(?!{_IN_WORD})"
    return re.search(before + re.escape(expected) + after, got) is not None


def _regex(expected: str, got: str, _: Match) -> bool:
    return search(expected, got, full=True) is not None


def _one_of(expected: str, got: str, match: Match) -> bool:
    return got == expected or got in map(_tidy, match.alternatives)


_MATCHERS: dict[MatchKind, Callable[[str, str, Match], bool]] = {
    "exact": _exact,
    "ignore-case": _ignoring_case,
    "number": _number,
    "boolean": _boolean,
    "list": _unordered,
    "contains": _contains,
    "regex": _regex,
    "one-of": _one_of,
}


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip())


def _near_miss(expected: str, got: str) -> str | None:
    """How the two differ, when it is in form alone."""
    plain = Match()
    if _ignoring_case(expected, got, plain):
        return "only the letter case differs"
    if _number(expected, got, plain):
        return "the same number, written another way"
    if _boolean(expected, got, plain):
        return "the same yes or no, written another way"
    if _squeezed(expected) == _squeezed(got):
        return "only spacing or case differs"
    if (bare := _undecorated(expected)) and bare == _undecorated(got):
        return "only quotes, emphasis or a full stop differ"
    if (
        "," in expected
        and as_number(expected) is None
        and _unordered(expected.casefold(), got.casefold(), plain)
    ):
        return "the same items, in another order"
    return None


def _squeezed(text: str) -> str:
    # A space between digits stays, or "1 2" would nearly be 12.
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(text.casefold().split()))


def _undecorated(text: str) -> str:
    return _squeezed(text).lstrip(_DECORATION).rstrip(_DECORATION + ".")


def match_answer(expected: str, got: str, match: Match) -> Verdict:
    expected, got = _tidy(expected), _tidy(got)
    try:
        if _MATCHERS[match.kind](expected, got, match):
            return Verdict(check="answer", outcome="pass")
    except ExpressionError as error:
        return Verdict(check="answer", outcome="error", reason=str(error))
    accepted = () if match.kind == "regex" else (expected, *map(_tidy, match.alternatives))
    if how := next(filter(None, (_near_miss(answer, got) for answer in accepted)), None):
        return Verdict(check="answer", outcome="fail", reason=f"near miss: {how}", near_miss=True)
    by = "" if match.kind == "exact" else f" (match: {match.kind})"
    return Verdict(
        check="answer", outcome="fail", reason=f'expected "{shorten(expected)}", got "{shorten(got)}"{by}'
    )
