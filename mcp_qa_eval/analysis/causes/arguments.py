"""Causes in a call that worked, but gave other data than it should have, and whose fault that is."""

import re
from collections.abc import Mapping
from datetime import date, timedelta

from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.checks.loose import MONTHS
from mcp_qa_eval.core.arguments import role_of
from mcp_qa_eval.core.text import shorten, words_of
from mcp_qa_eval.core.tools import call_text
from mcp_qa_eval.proofs.rows import Fetch
from mcp_qa_eval.proofs.templates import contrasted
from mcp_qa_eval.results.questions import AtFault

Differences = Mapping[str, tuple[str | None, str | None]]
"""Each argument's value in the trial, and on the good path. None where it was left out."""

EVERYTHING = ("all", "any", "*")
"""Values that lift a filter."""
_STEM = 4
_BOUND = re.compile(r"\b(?:start|end|from|to|since|until|before|after|min|max|through)\b")
_MONTHS = {name: number for number, name in enumerate(MONTHS, 1)}


def is_asked(value: str | None, prompt: str) -> bool:
    """The question has all its words, so a model need not be told of it."""
    words = set(words_of(prompt))
    words |= {
        spelt for name in words & _MONTHS.keys() for spelt in (f"{_MONTHS[name]}", f"{_MONTHS[name]:02}")
    }
    wanted = words_of(value or "")
    return bool(wanted) and all({word, word.lstrip("0"), f"{word}s"} & words for word in wanted)


def has_same_words(first: str, second: str) -> bool:
    return words_of(first.lower()) == words_of(second.lower())


def _is_a_condition(value: str | None, prompt: str) -> bool:
    return is_asked(value, prompt) and value not in EVERYTHING


def _fault_in(name: str, made: str | None, good: str | None, prompt: str) -> AtFault:
    if made is None:
        # It ignored a condition of the question, or else could not know what the default does.
        return "model" if _is_a_condition(good, prompt) or _is_a_bound(good, prompt) else "server"
    if role_of(name, made) != "select":
        return "model"
    if _is_a_condition(made, prompt) or (good is not None and has_same_words(made, good)):
        return "server"
    if good is None:
        # A plain value is a condition that the model made up. An expression may not mean what it seems to.
        return "model" if re.fullmatch(r"[\w -]+", made) else "unknown"
    # Nothing told it whether the bound is included.
    if _BOUND.search(" ".join(words_of(name))) and _are_next_to_each_other(made, good):
        return "server"
    return "model" if is_asked(good, prompt) or _is_a_bound(good, prompt) else "unknown"


def _is_a_bound(value: str | None, prompt: str) -> bool:
    """A date on which a year or a month that the question names begins or ends."""
    try:
        day = date.fromisoformat((value or "")[:10])
        before, after = day - timedelta(1), day + timedelta(1)
    except (ValueError, OverflowError):
        return False
    edges = [day, before] if day.day == 1 else [day] * (after.day == 1)
    periods = ("%Y-%m", "%Y") if before.year != after.year else ("%Y-%m",)
    return any(is_asked(edge.strftime(period), prompt) for edge in edges for period in periods)


def _are_next_to_each_other(first: str, second: str) -> bool:
    """A day, or a month where only months are given."""
    try:
        days = [date.fromisoformat(f"{text}-01"[:10]) for text in (first, second)]
        return abs(days[0] - days[1]).days <= (31 if len(first) == len(second) == len("2025-01") else 1)
    except ValueError:
        return False


def _fault(differences: Differences, prompt: str) -> AtFault:
    faults = {_fault_in(name, made, good, prompt) for name, (made, good) in differences.items()}
    return faults.pop() if len(faults) == 1 else "unknown"


def _names(arguments: Mapping[str, object]) -> str:
    return " and ".join(f"`{name}`" for name in arguments)


def _contrast(differences: Differences) -> str:
    shown = {name: contrasted(made or "", good or "") for name, (made, good) in differences.items()}
    made, good = (
        " and ".join(
            f"`{name}` “{pair[side]}”" if pair[side] else f"no `{name}`" for name, pair in shown.items()
        )
        for side in (0, 1)
    )
    return f"{made}, where the good path has {good}"


def wrong_arguments(
    evidence: Evidence, fetch: Fetch, differences: Differences, effect: str, at_fault: AtFault | None = None
) -> Blame:
    tool, prompt = fetch.call.name, evidence.question.prompt
    # A condition of the question, which the good path applies afterwards, is the last to suspect.
    differences = {
        name: (made, good)
        for name, (made, good) in differences.items()
        if good or not _is_a_condition(made, prompt)
    } or differences
    at_fault = at_fault or _fault(differences, prompt)
    if all(made is None for made, _ in differences.values()):
        advice = f"say what it gives when {_names(differences)} is left out, and how to get the rest"
    else:
        advice = f"say exactly what {_names(differences)} selects, with an example"
    return Blame(
        cause="wrong_arguments",
        at_fault=at_fault,
        reason=f"The model called {tool} with {_contrast(differences)}. {effect}",
        fix=f"In the description of {tool}, {advice}." if at_fault == "server" else None,
        tools=(tool,),
    )


def empty_result(evidence: Evidence, fetch: Fetch, differences: Differences) -> Blame:
    """`differences` are empty where no good path is known."""
    tool, prompt = fetch.call.name, evidence.question.prompt
    # A search that finds nothing and gives no hint is the server's, unless it was for something else.
    is_a_slip = bool(differences) and all(
        made is not None and is_asked(good, prompt) and not _is_like(made, good or "", prompt)
        for made, good in differences.values()
    )
    sent = {name: pair for name, pair in differences.items() if pair[0] is not None}
    which = _names(sent or differences or fetch.selection) or "it"
    return Blame(
        cause="empty_result",
        at_fault="model" if is_a_slip else "server",
        reason=f"{call_text(fetch.call, 100)} found nothing (“{shorten(fetch.text, 60)}”), and the model "
        "believed it." + (f" It had {_contrast(differences)}." if differences else ""),
        fix=None
        if is_a_slip
        else f"In the description of {tool}, say which values {which} matches, and have an empty result say "
        "what to try next.",
        tools=(tool,),
    )


def _is_like(made: str, good: str, prompt: str) -> bool:
    """It is the right value in another form, or other words of the question."""
    made, good = made.casefold(), good.casefold()
    has_its_stem = made.isalpha() and made[:_STEM] == good[:_STEM]
    return is_asked(made, prompt) or has_its_stem or good in made or made in good


def page_not_fetched(fetch: Fetch) -> Blame:
    tool, last = fetch.call.name, call_text(fetch.exchanges[-1].call, 100)
    found = Blame(
        cause="page_not_fetched",
        at_fault="server",
        reason=f"{last} said that there was more ({fetch.page_left}), and the next page was never fetched."
        if fetch.page_left
        else f"The model never fetched some pages of {call_text(fetch.call, 100)}.",
        fix=f"Say in the description of {tool} that results come in pages, and how to get the next.",
        tools=(tool,),
    )
    # A model that has turned a page knows how to.
    return found.but(at_fault="model", fix=None) if fetch.has_a_later_page else found
