"""A call of the good path that the trial never made, and whose fault that is."""

from mcp_qa_eval.analysis.causes.answers import miscounted, misread_in, never_called, unknown
from mcp_qa_eval.analysis.causes.arguments import is_asked, wrong_arguments
from mcp_qa_eval.analysis.departure import Leg
from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.core.arguments import text_of
from mcp_qa_eval.core.good_path import SOURCE_NAMES
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import call_text


def not_called(leg: Leg) -> Blame:
    evidence, tool = leg.evidence, leg.good.tool
    instead = next((each.call for each in evidence.exchanges if each.call.name not in evidence.needed), None)
    if not leg.good.gives and (counted := miscounted(evidence)):  # Its own calls would have done.
        return counted
    if not leg.good.gives and (reported := _in_a_report(leg)):
        return reported
    if tool not in evidence.called:
        found = never_called(evidence, [tool], SOURCE_NAMES[leg.path.source])
        is_a_slip = _was_ignored(leg) or _stopped_short(leg)
        return leg.parted_at(
            instead, found.but(at_fault="model") if is_a_slip else _with_dead_end(leg, found)
        )
    # A proof may look at more items than a reader needs to.
    if not leg.good.has_answer and _could_be_spared(leg):
        return unknown(evidence)
    if leg.adds_to and (made := leg.adds_to.best):
        effect = "That leaves out what the good path adds with a second call."
        return leg.parted_at(
            made.call, wrong_arguments(evidence, made, leg.differences(made, "select"), effect)
        )
    skipped = Blame(
        cause="tool_not_called",
        at_fault="model",
        reason=f"The model called {tool}, but never as {leg.parting(None).good}.",
        tools=(tool,),
    )
    return leg.parted_at(None, skipped)


def _with_dead_end(leg: Leg, found: Blame) -> Blame:
    """What stopped the trial on its own way. If that was a value which this step gives, the fix says so."""
    evidence = leg.evidence
    empty = [each for fetch in evidence.fetches if evidence.is_empty(fetch) for each in fetch.exchanges]
    last = next((each for each in reversed(evidence.exchanges) if not each.result.refused), None)
    if last is None or (last.succeeded and last not in empty):
        return found
    tool, said = last.call.name, shorten(last.result.text[:2000], 120)
    found = found.but(reason=f"{found.reason} Its last call, {call_text(last.call, 100)}, gave: {said}")
    later = (each for each in leg.path.waypoints[leg.position + 1 :] if each.tool == tool)
    fed = (
        name for each in later for name, value in each.arguments.items() if text_of(value) in leg.good.gives
    )
    if name := next((name for name in fed if name in last.call.arguments), None):
        fix = f"In the description of {tool}, say what `{name}` takes, and that {leg.good.tool} gives it."
        return found.but(fix=fix, tools=(tool, leg.good.tool))
    return found


def _was_ignored(leg: Leg) -> bool:
    """The step looks up a name that the question gives, and the trial answered without ever meeting it."""
    evidence, names = leg.evidence, leg.selection.values()
    met = " ".join(f"{each.call.arguments} {each.result.text}" for each in evidence.exchanges).casefold()
    return bool(leg.good.gives and names and evidence.given) and all(
        is_asked(name, evidence.question.prompt) and name.casefold() not in met for name in names
    )


def _stopped_short(leg: Leg) -> bool:
    """It answered with a name or an id that it met on the way. A number may follow a false description."""
    evidence, given = leg.evidence, leg.evidence.given
    sources = {fetch.call.name for fetch in evidence.fetches if fetch.holding(given)}
    is_a_number = evidence.amounts and given not in leg.selection.values()
    return bool(sources) and sources <= set(evidence.needed) and not is_a_number


def _in_a_report(leg: Leg) -> Blame | None:
    """Another tool gave the number ready-made, beside what the question asks about."""
    evidence, values = leg.evidence, leg.selection.values()
    if not (
        evidence.amounts and values and all(is_asked(value, evidence.question.prompt) for value in values)
    ):
        return None
    for fetch in evidence.fetches:
        for row in fetch.holding(evidence.searchable):
            if all(answer_spans(value, row.text) for value in values):
                return misread_in(evidence, fetch.call.name, shorten(row.text, 120))
    return None


def _could_be_spared(leg: Leg) -> bool:
    amounts = leg.evidence.amounts
    return amounts is not None and amounts[1] > amounts[0]
