"""Causes in what the model made of results that held all that it needed."""

import re
from collections.abc import Sequence
from decimal import Decimal

from mcp_qa_eval.analysis.causes.cuts import part_unseen
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.manual import Manual
from mcp_qa_eval.analysis.messages import opening
from mcp_qa_eval.analysis.wording import asks_to_compute, asks_to_tally, has_its_shape, stems
from mcp_qa_eval.checks.matchers import as_boolean
from mcp_qa_eval.core.good_path import GoodPath
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import call_text
from mcp_qa_eval.proofs.rows import Fetch, Row, adds_up_to, prints_in, quantities

_SHORT = 3
_ARITHMETIC = re.compile(r"\b(?:minus|plus|subtract|multiply|divide)\b", re.IGNORECASE)


def unknown(evidence: Evidence) -> Blame:
    if evidence.gave_up and evidence.exchanges:
        last = evidence.exchanges[-1]
        return Blame(
            cause="gave_up",
            reason=f"The model answered NOT_FOUND after {count(len(evidence.exchanges), 'call')}. "
            f"The last, {call_text(last.call, 100)}, gave: {shorten(opening(last.result), 120)}",
            tools=(last.call.name,),
        )
    hint = "" if evidence.path else " A proof (`prove`) or a passing trial (--repeat) would show more."
    if hint and not evidence.question.proof and (agreeing := evidence.peers.agreeing_on(evidence.given)):
        hint = f" {count(agreeing, 'trial')} agree on it, so have `prove` check the pinned answer."
    return Blame(
        cause="unknown",
        reason=f"{evidence.answered}, not “{evidence.expected}”. Nothing in the transcript shows why.{hint}",
    )


def had_the_data(evidence: Evidence, path: GoodPath) -> Blame:
    """The trial got all that the good path did."""
    prompt, expected, given = evidence.question.prompt, evidence.expected, evidence.given
    tool = next((each for each in path.waypoints if each.has_answer), path.waypoints[-1]).tool
    read = evidence.fetches_of(tool) or evidence.fetches
    holder = next((fetch for fetch in reversed(read) if fetch.holding(evidence.searchable)), None)
    if not path.has_answer and evidence.amounts:
        return _wrong_number(evidence, read, holder, evidence.amounts[0])
    if not path.has_answer and expected.isdigit():  # A count may stand in an id.
        holder = None
    if evidence.stuck:
        if holder and (holder.items < 2 or holder.selection):
            return misread_in(evidence, holder.call.name, holder.quoting(evidence.searchable))
        return unknown(evidence) if holder else unknown(evidence).but(at_fault="model")
    took_another = not _may_be_a_paraphrase(evidence)
    if (
        took_another
        and holder
        and asks_to_tally(prompt)
        and any(len(prints_in(each.keys)) > 1 for each in path.waypoints)
    ):
        return miscalculated(evidence, read)
    if took_another and holder:
        return misread_in(evidence, holder.call.name, holder.quoting(evidence.searchable))
    # Yes or no, or one of the question's own choices, is worked out by comparing.
    is_compared = as_boolean(expected) is not None or answer_spans(expected, prompt)
    is_computed = has_its_shape(expected, given) and asks_to_compute(prompt)
    return miscalculated(evidence, read) if is_compared or is_computed else unknown(evidence)


def _may_be_a_paraphrase(evidence: Evidence) -> bool:
    """It holds the answer. Or it stands in no result, and is like it or could be what it is short for."""
    expected, given = evidence.expected, evidence.given
    if answer_spans(expected, given):
        return True
    if any(answer_spans(part, fetch.text) for fetch in evidence.fetches for part in given.split(", ")):
        return False
    has_figures = all(any(map(str.isdigit, text)) for text in (expected, given))
    return has_figures or len(expected) <= _SHORT or bool(stems(expected) & stems(given))


def _wrong_number(
    evidence: Evidence, read: Sequence[Fetch], holder: Fetch | None, expected: Decimal
) -> Blame:
    # Both numbers stand in one text, and neither by chance.
    is_long = holder and (len(evidence.expected) > 2 or (expected > holder.items and len(read) == 1))
    if holder and is_long and holder.holding(evidence.given) and not adds_up_to(expected, read):
        return misread_in(evidence, holder.call.name, holder.quoting(evidence.searchable))
    if asks_to_compute(evidence.question.prompt):
        return miscalculated(evidence, read)
    if fields := _fields_with(expected, read):  # Which may be written in another way.
        return misread_in(evidence, read[-1].call.name, shorten(fields[0].text, 120))
    return (
        unknown(evidence)
        if any(evidence.expected in fetch.text for fetch in read if fetch.items < 2)
        else miscalculated(evidence, read)
    )


def _fields_with(amount: Decimal, read: Sequence[Fetch]) -> list[Row]:
    """Of single records: any number stands somewhere in a list."""
    return [row for fetch in read if fetch.items < 2 for row in fetch.rows if amount in quantities(row.text)]


def miscalculated(evidence: Evidence, read: Sequence[Fetch]) -> Blame:
    is_cut = any(exchange.result.cut_characters for fetch in read for exchange in fetch.exchanges)
    if is_cut and (unseen := part_unseen(evidence)):
        return unseen
    tool, amounts = read[-1].call.name, evidence.amounts
    found = Blame(
        cause="miscalculated",
        at_fault="model",
        reason=f"{evidence.answered}, not “{evidence.expected}”, though it had the data to work that out.",
        tools=(tool,),
    )
    fields = _fields_with(amounts[1], read) if amounts and amounts[1] else []
    # A steady model repeats a miscount. Another figure that it repeats may have the wrong unit or meaning.
    is_a_figure = amounts and amounts[0] > sum(fetch.items for fetch in read)
    if not (fields or (is_a_figure and evidence.is_repeated)):
        return found
    if fields:
        taken = f"It took a value of {tool} as it stood: {shorten(fields[0].text, 120)}."
        found = found.but(reason=f"{found.reason} {taken}")
    claim = Manual(evidence.server, tool).claim_about(evidence.question.prompt)
    if claim and _ARITHMETIC.search(claim):  # It was told how to work that out.
        return found
    # A careless model gives the same transcript as a false description. But slips differ from trial to trial.
    is_defined = claim and fields and stems(claim.split()[0]) & stems(fields[0].text)
    if not (fields or claim):
        return found.but(at_fault="unknown", reason=f"{found.reason} Other trials gave the same.")
    return found.but(
        at_fault="server" if is_defined or evidence.is_repeated else "unknown",
        reason=f"{found.reason} {claimed(tool, claim)}" if claim else found.reason,
        fix=f"Check that the description of {tool} says truly what each number includes.",
    )


def claimed(tool: str, claim: str) -> str:
    return f"The description of {tool} says: “{shorten(claim, 160)}”"


def miscounted(evidence: Evidence) -> Blame | None:
    """The expected answer is the length, or a column's sum, of the last list."""
    last = evidence.fetches[-1:]
    if evidence.path is None and evidence.peers.agreeing_on(evidence.given):
        return None  # Slips differ from trial to trial, so they more likely left some rows out on purpose.
    if evidence.amounts and last and last[0].items > 2 and adds_up_to(evidence.amounts[0], last):
        return miscalculated(evidence, last)
    return None


def misread_in(evidence: Evidence, tool: str, quoted: str) -> Blame:
    return Blame(
        cause="misread",
        at_fault="model",
        reason=f"{evidence.answered}, though {tool} had returned the expected answer: {quoted}",
        fix=f"Make the result of {tool} easier to read (fewer fields, clearer names), "
        "and check that the question has only one reading.",
        tools=(tool,),
    )
