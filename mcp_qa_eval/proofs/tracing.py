"""Turns the calls of a proof, a lock or a passing trial into a good path."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from mcp_qa_eval.checks.matchers import as_number
from mcp_qa_eval.client.error_text import says_nothing_found
from mcp_qa_eval.core.arguments import text_of
from mcp_qa_eval.core.good_path import GoodPath, PathSource, Waypoint
from mcp_qa_eval.core.json_values import leaves
from mcp_qa_eval.core.question import Proof, Question
from mcp_qa_eval.core.spans import answer_spans, is_distinctive
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import Exchange, Server
from mcp_qa_eval.proofs.rows import Fetch, adds_up_to, fetches, print_of, quantities
from mcp_qa_eval.proofs.soundness import needed_steps

MOST_WAYPOINTS = 12
MOST_ROWS = 120
"""Of all waypoints together, beyond which each keeps a sample."""
_MOST_FETCHES = 50
_MOST_KEYS = 12
_SHORT_LIST = 5
_STEM = 4
_KINDS = ("status", "state", "type", "kind")
"""Arguments whose few values a model knows without having read them."""
_LONGEST_ARGUMENTS = 300
_LONGEST_MESSAGE = 400


def trace(
    source: PathSource, question: Question, exchanges: Iterable[Exchange], server: Server
) -> GoodPath | None:
    """None if no call is known to have led to the answer."""
    every = fetches(exchanges, server)
    if source == "proof" and question.proof:
        needed = tools_needed(question.proof)
        every = [fetch for fetch in every if fetch.call.name in needed]
    elif source != "proof":
        every = [fetch for n, fetch in enumerate(every) if not _was_made_again(fetch, every[n + 1 :])]
    read, answer = every[:_MOST_FETCHES], searchable(question)
    gives = [_given(fetch, read[position + 1 :], question.prompt) for position, fetch in enumerate(read)]
    holders = [n for n, fetch in enumerate(read) if _holds(fetch, answer, question.prompt, gives[n])]
    kept, unsure = list(range(len(read))), set[int]()
    if source != "proof":
        ends, is_sure = _ends(question, read, gives, holders)
        sure = _leading_to(ends, read, gives)
        others = [n for n in kept if n not in sure]
        kept = sorted([*sure, *others[: max(MOST_WAYPOINTS - len(sure), 0)]])
        unsure = set(kept) - set(sure) | (set() if is_sure else set(ends))
    small = [n for n in kept if len(text_of(read[n].call.arguments)) <= _LONGEST_ARGUMENTS][:MOST_WAYPOINTS]
    if not small:
        return None
    taken = {value for n in small for value in _values(read[n])}
    shares = _shares([len(read[n].prints) for n in small])
    waypoints = (
        _waypoint(
            read[n], [value for value in gives[n] if value in taken], answer * (n in holders[-1:]), share
        )._replace(may_be_needless=n in unsure)
        for n, share in zip(small, shares, strict=True)
    )
    return GoodPath(source, tuple(waypoints), small == kept and len(read) == len(every))


def _was_made_again(fetch: Fetch, later: Sequence[Fetch]) -> bool:
    """A model's try that gave nothing, or no more than its next."""
    again = [each for each in later if each.call.name == fetch.call.name]
    if not fetch.rows or (not fetch.items and says_nothing_found(fetch.text[:_LONGEST_MESSAGE])):
        return True
    is_a_message = not fetch.items and len(fetch.rows) <= 2
    return any(
        fetch.prints <= each.prints
        or (fetch.page_left and fetch.prints & each.prints)
        or (is_a_message and each.items)
        for each in again
    )


def searchable(question: Question) -> str:
    """The expected answer, or nothing where finding it in a text would prove nothing."""
    expected = question.expected or ""
    is_pattern = question.match is not None and question.match.kind == "regex"
    return "" if is_pattern or answer_spans(expected, question.prompt) else expected


def tools_needed(proof: Proof) -> tuple[str, ...]:
    """Without those that it calls only to check a premise."""
    return proof.but(steps=tuple(proof.steps[n] for n in sorted(needed_steps(proof)))).tools or proof.tools


def _values(fetch: Fetch) -> list[str]:
    chosen: list[Any] = [fetch.call.arguments[name] for name in fetch.selection if name not in _KINDS]
    return [text_of(value) for value in leaves(chosen) if not isinstance(value, bool)]


def _given(fetch: Fetch, later: Sequence[Fetch], prompt: str) -> list[str]:
    values = dict.fromkeys(value for each in later for value in _values(each))
    return [value for value in values if not answer_spans(value, prompt) and fetch.holding(value)]


def _holds(fetch: Fetch, answer: str, prompt: str, gives: Sequence[str]) -> bool:
    """A short value stands somewhere in any list, and a small number in any record."""
    rows = fetch.holding(answer)
    if not rows or is_distinctive(answer):
        return bool(rows)
    if as_number(answer) is None or len(answer) > 2:
        return fetch.items < 2 or len(rows) == 1
    asked = {word[:_STEM] for word in words_of(prompt) if len(word) >= _STEM}
    beside = (fetch.text[max(start - 20, 0) : end + 10] for start, end in answer_spans(answer, fetch.text))
    is_labelled = any(word[:_STEM] in asked for text in beside for word in words_of(text))
    return fetch.items < 2 and is_labelled and not gives


def _ends(
    question: Question, read: Sequence[Fetch], gives: Sequence[list[str]], holders: Sequence[int]
) -> tuple[list[int], bool]:
    """Where a model got its answer from, and whether that is sure. Its other calls may be detours."""
    last = [n for n in range(len(read)) if not gives[n]]
    calls = Counter(read[n].call.name for n in last)
    if holders:
        # Looking at each item of a list may be how it chose among them.
        sizes = {fetch.items for fetch in read}
        thorough = [tool for tool, made in calls.items() if made > 2 or (made == 2 and made in sizes)]
        if thorough or read[holders[-1]].items < 2:
            return [holders[-1], *(n for n in last if read[n].call.name in thorough)], True
        # The answer is one of a list, and a look at something else may have told which.
        holder, answer = read[holders[-1]], question.expected or ""
        beside = {word for row in holder.holding(answer) for word in holder.words_beside(row)}
        taken = {value for values in gives for value in values} - {answer}
        looks = [
            n
            for n in last
            if read[n].call.name != holder.call.name
            and not taken.isdisjoint(_values(read[n]))
            and any(answer_spans(word, read[n].text) for word in beside - set(answer.casefold().split()))
        ]
        return [holders[-1], *looks], not looks
    number = as_number(question.expected or "")
    if number is None:
        return last, len(last) == 1
    by_tool = [[n for n, fetch in enumerate(read) if fetch.call.name == tool] for tool in calls]
    for group in (*([n] for n in reversed(range(len(read)))), *by_tool):
        # A short list that was not the end of the search has that length by chance.
        by_chance = number <= _SHORT_LIST and (all(gives[n] for n in group) or any(gives[max(group) + 1 :]))
        if not by_chance and adds_up_to(number, [read[n] for n in group]):
            return group, True
    # A count that a list could give needs no look at one of its items.
    lists = [n for n, fetch in enumerate(read) if number == int(number) and 1 < number <= fetch.items]
    counted = [n for n in last if read[n].items or quantities(read[n].text)]
    ends = sorted({*lists[-1:], *(n for n in counted if not lists or calls[read[n].call.name] > 1)})
    return ends, len({read[n].call.name for n in ends}) == 1


def _leading_to(ends: Sequence[int], read: Sequence[Fetch], gives: Sequence[list[str]]) -> list[int]:
    kept: list[int] = []
    wanted: set[str] = set()
    for position in reversed(range(len(read))):
        if position in ends or not wanted.isdisjoint(gives[position]):
            kept.append(position)
            wanted.update(_values(read[position]))
    return kept[::-1]


def _shares(sizes: Sequence[int]) -> list[int]:
    """How many rows each may keep."""
    return [max(MOST_ROWS * size // max(sum(sizes), 1), 4) for size in sizes]


def _waypoint(fetch: Fetch, gives: Sequence[str], answer: str, most_rows: int) -> Waypoint:
    wanted = [*gives, answer] if answer else gives
    keys = [row for value in wanted for row in fetch.holding(value)]
    own = {word for value in wanted for word in value.casefold().split()}
    beside = dict.fromkeys(word for row in keys[-1:] for word in fetch.words_beside(row) if word not in own)
    return Waypoint(
        tool=fetch.call.name,
        arguments=fetch.call.arguments,
        items=fetch.items,
        rows="".join(sorted(fetch.prints)[:most_rows]),
        is_sample=len(fetch.prints) > most_rows,
        gives=tuple(gives),
        has_answer=bool(answer),
        keys="".join(sorted({print_of(row.text) for row in keys})[:_MOST_KEYS]),
        context="".join(map(print_of, list(beside)[:_MOST_KEYS])),
    )
