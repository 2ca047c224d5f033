"""Compares an answer with the pinned one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

import regex

from mcp_qa_eval.checks.loose import is_loosely
from mcp_qa_eval.core.question import Match, MatchKind
from mcp_qa_eval.core.replies import gives_up
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.trial import Verdict
from mcp_qa_eval.expressions.patterns import ExpressionError, search

# No leading zeros: 01400513 is an id, and 1400513 is another.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
# Thai, Chinese and Japanese put no space between words, and Korean none before a particle.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_IN_WORD = regex.compile(rf"(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}]")
_BEFORE_A_NUMBER = regex.compile(
    r"(?:\d[-.,:/]|(?<!\w)(?:[-−]\p{Sc}?|\.)|(?:(?<![-=]|<[/\w]+)>|[<≤≥≠]|[<>!]=) ?\p{Sc}?"
    r"|(?i:\b(?:(?:more|less|fewer|greater) than|at (?:least|most)|over|under)) \p{Sc}?)\Z"
)
_AFTER_A_NUMBER = regex.compile(r"[-.,:/]\d|\+(?!\w)")
# Neither changes the value: the cents of 642.00, and the hour after a date.
_IDLE_TAIL = regex.compile(r"(?<=(?<![\d.])[\d,]+)\.00(?![.,]?\d)|(?<=\d{4}-\d\d-\d\d)T\d\d:")
_NOT_FOUND = re.compile("not.{0,8}found", re.IGNORECASE)
_BETWEEN_ITEMS = re.compile(r"(?<!\d),|,(?!\d{3}(?!\d))")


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
        # Where the items are parted by a comma and a space, 1,200 is one of them.
        is_spaced = match.separator == "," and re.search(r",\s", text)
        parts = _BETWEEN_ITEMS.split(text) if is_spaced else text.split(match.separator)
        return Counter(item.strip() for item in parts if item.strip())

    return expected == got or (bool(items(expected)) and items(expected) == items(got))


def _contains(expected: str, got: str, _: Match) -> bool:
    return stands_in(expected, got)


def stands_in(part: str, text: str, *, may_go_on: bool = False) -> bool:
    """As whole words and numbers: "12", "2.5", "-2" and ">2" do not hold 2. `may_go_on` allows a stem."""
    # A hyphen joins the parts of an address, but "Paris-based" is still about Paris.
    joiners = "._@+-" if re.search(r"\w[.@]\w", part) else "._@"
    for found in regex.finditer(regex.escape(part), text, overlapped=True) if part else ():
        before, after = text[max(found.start() - 20, 0) : found.start()], text[found.end() : found.end() + 2]
        after = "" if _IDLE_TAIL.match(text, found.end()) else after
        if part[0].isdigit() and _BEFORE_A_NUMBER.search(before):
            continue
        if part[-1].isdigit() and _AFTER_A_NUMBER.match(after):
            continue
        goes_on = _is_joined(part[-1], after, joiners) and (part[-1].isdigit() or not may_go_on)
        if not (goes_on or _is_joined(part[0], before[::-1], joiners)):
            return True
    return False


def _is_joined(edge: str, beyond: str, joiners: str) -> bool:
    """`beyond` is what stands next to the edge, nearest first."""
    beyond = beyond[1:] if beyond[:1] in joiners else beyond
    return bool(_IN_WORD.match(edge) and _IN_WORD.match(beyond))


def _regex(expected: str, got: str, _: Match) -> bool:
    return search(expected, got, full=True) is not None


def _one_of(expected: str, got: str, match: Match) -> bool:
    return got == expected or got in map(_tidy, match.alternatives)


_MATCHERS: dict[MatchKind, Callable[[str, str, Match], bool]] = {
    "exact": _exact,
    "loose": lambda expected, got, _: is_loosely(expected, got),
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


def match_answer(expected: str, got: str, match: Match) -> Verdict:
    expected, got = _tidy(expected), _tidy(got)
    accepted = (expected, *map(_tidy, match.alternatives))
    # A pattern such as `\w+` or `.*` is not meant to pass a model that gave up, or said nothing.
    is_none = (not got and all(accepted)) or (gives_up(got) and not _NOT_FOUND.search(" ".join(accepted)))
    try:
        if not is_none and _MATCHERS[match.kind](expected, got, match):
            return Verdict(check="answer", outcome="pass")
    except ExpressionError as error:
        return Verdict(check="answer", outcome="error", reason=str(error))
    if match.kind != "regex" and any(is_loosely(answer, got) for answer in accepted):
        return Verdict(
            check="answer", outcome="fail", reason="near miss: only the form differs", near_miss=True
        )
    by = "" if match.kind == "exact" else f" (match: {match.kind})"
    return Verdict(
        check="answer", outcome="fail", reason=f'expected "{shorten(expected)}", got "{shorten(got)}"{by}'
    )
