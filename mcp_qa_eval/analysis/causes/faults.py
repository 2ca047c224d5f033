"""Whose fault a wrong argument is: the model's, unless the description misled it or left it to guess."""

import re

from mcp_qa_eval.analysis.departure import Differences
from mcp_qa_eval.analysis.manual import Manual
from mcp_qa_eval.analysis.wording import (
    EVERYTHING,
    SWITCHES,
    day_of,
    has_its_shape,
    is_a_condition,
    is_asked,
    is_respelt,
    stems,
)
from mcp_qa_eval.core.arguments import role_of
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.results.questions import AtFault

_ENDS = frozenset({"end", "to", "until", "before", "max", "through", "latest"})
_STARTS = frozenset({"start", "from", "since", "after", "min", "oldest"})
_A_DAY = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
_A_TIME = re.compile(r"\A\d{4}[-/]\d\d|\b\d{10,13}\b")


def is_an_end(name: str) -> bool:
    return not _ENDS.isdisjoint(words_of(name))


def is_a_start(name: str) -> bool:
    return not _STARTS.isdisjoint(words_of(name))


def is_a_search(name: str) -> bool:
    return name in ("query", "q", "text", "search", "term")


def suspects(differences: Differences, prompt: str) -> Differences:
    """Those that most likely lost the rows. A condition of the question is the last to suspect."""

    def rank(name: str) -> int:
        made, good = differences[name]
        if made is None:
            return 2 if good in SWITCHES else 5 if is_a_condition(good, prompt) else 3
        if good is not None and good not in EVERYTHING:
            # One name in a longer or a shorter form often finds the same.
            return 3 if made in good or good in made else 0
        return 1 if not is_a_condition(made, prompt) else 4 if is_an_end(name) else 6

    first = min(map(rank, differences), default=0)
    return {name: pair for name, pair in differences.items() if rank(name) == first}


def for_lost_rows(differences: Differences, manual: Manual) -> AtFault:
    faults = {_for_lost_rows(name, made, good, manual) for name, (made, good) in differences.items()}
    return faults.pop() if len(faults) == 1 else "unknown"


def _for_lost_rows(name: str, made: str | None, good: str | None, manual: Manual) -> AtFault:
    if made is None:
        return "model" if role_of(name, good) != "size" and manual.tells_the_default(name) else "server"
    if role_of(name, made) != "select" or (manual.arguments and name not in manual.arguments):
        return "model"
    if manual.promises_all(name, made) or is_respelt(made, good):
        return "server"
    if is_a_start(name) or is_an_end(name):
        step = _step(made, good)
        took_it_as_included = (step > 0) == is_an_end(name)
        return "server" if step and manual.includes_bound(name) in (None, took_it_as_included) else "model"
    # A date inside an expression may be such a bound.
    days = zip(_A_DAY.findall(made), _A_DAY.findall(good or ""), strict=False)
    return "unknown" if any(_step(*pair) for pair in days) and not day_of(made) else "model"


def _step(made: str, good: str | None) -> int:
    """1 if the right bound is the next day, month or number, -1 if it is the one before, and else 0."""
    first, second = day_of(made), day_of(good)
    if first and second:
        days = (second - first).days
        is_next = abs(days) <= (31 if len(made) == len(good or "") == len("2025-01") else 1)
        return (days > 0) - (days < 0) if is_next else 0
    if good and re.fullmatch(r"\d{1,4} \d{1,4}", f"{made} {good}"):
        return int(good) - int(made) if abs(int(good) - int(made)) == 1 else 0
    return int(good is None and first is not None and first.day > 1)


def for_nothing(differences: Differences, manual: Manual, prompt: str) -> AtFault:
    """One fair try that found nothing, with no hint why, is the server's."""
    left_out = [good for made, good in differences.values() if made is None]
    if any(made and is_respelt(made, good) for made, _ in differences.values() for good in left_out):
        return "model"  # The right value, under another name.
    # A value that the schema lists is not what failed to match.
    unlisted = {
        name: pair for name, pair in differences.items() if pair[1] or pair[0] not in manual.choices(name)
    }
    suspected = suspects(unlisted or differences, prompt)
    faults = {_for_nothing(name, made, good, manual, prompt) for name, (made, good) in suspected.items()}
    return "server" if "server" in faults or not faults else "model" if faults == {"model"} else "unknown"


def _for_nothing(name: str, made: str | None, good: str | None, manual: Manual, prompt: str) -> AtFault:
    if (
        made is None
        or made in manual.choices(name)
        or _A_TIME.search(made)
        or (is_an_end(name) and made.isdigit())
    ):
        return _for_lost_rows(name, made, good, manual)
    if manual.takes_an_id(name) and " " in made and not is_respelt(made, good):
        return "model"
    if good is None:
        if is_asked(made, prompt):
            return (
                "unknown"
                if manual.matches_every_word(name) or (is_a_search(name) and manual.explains(name))
                else "server"
            )
        was_told = made in manual.on(name) or manual.lists_values(name) or manual.takes_an_id(name)
        return "unknown" if was_told else "server"
    if is_respelt(made, good):
        return "server"
    if manual.matches_every_word(name) or has_its_shape(made, good):
        return "unknown"
    if is_asked(good, prompt) and not _is_like(made, good, prompt):
        return "model" if good in manual.on(name) else "unknown"
    return "server"


def _is_like(made: str, good: str, prompt: str) -> bool:
    """It is the right value in another form, or other words of the question."""
    made, good = made.casefold(), good.casefold()
    has_its_stem = made.isalpha() and stems(made) == stems(good)
    return is_asked(made, prompt) or has_its_stem or good in made or made in good or not good.isascii()
