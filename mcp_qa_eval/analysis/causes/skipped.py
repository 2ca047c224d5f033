"""A call of the good path that the trial never made, and whose fault that is."""

from collections.abc import Sequence

from mcp_qa_eval.analysis.causes.answers import claimed, miscounted, misread_in, unknown
from mcp_qa_eval.analysis.causes.arguments import empty_result, wrong_arguments
from mcp_qa_eval.analysis.departure import Leg
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.manual import Manual, listed_by
from mcp_qa_eval.analysis.messages import quoted
from mcp_qa_eval.analysis.wording import is_asked, stems
from mcp_qa_eval.core.good_path import SOURCE_NAMES
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.text import shorten, words_of
from mcp_qa_eval.proofs.rows import Fetch

_REPORTS = frozenset({"report", "summary", "stats", "totals"})


def not_called(leg: Leg) -> Blame:
    evidence, tool = leg.evidence, leg.good.tool
    if not leg.good.gives and (reported := _in_a_report(leg)):
        return reported
    if tool in evidence.called:
        return _not_for_this_item(leg)
    if not leg.good.gives and (counted := miscounted(evidence)):  # Its own calls would have done.
        return counted
    if not leg.guess and (own := _in_its_place(leg)):
        is_believed = evidence.dead_end in own.exchanges
        return leg.parted_at(own.call, empty_result(evidence, own, {}) if is_believed else unknown(evidence))
    found = never_called(evidence, [tool], SOURCE_NAMES[leg.path.source])
    # A description of what it did call can't be why it skipped the look-up for that.
    if evidence.is_repeated or not (leg.feeds and all(later.calls for later, _, _ in leg.feeds)):
        found = _if_misled(evidence, tool, found)
    instead = next((each.call for each in evidence.exchanges if each.call.name not in evidence.needed), None)
    return leg.parted_at(instead, _with_dead_end(leg, found))


def never_called(evidence: Evidence, missed: Sequence[str], source: str) -> Blame:
    instead = [tool for tool in evidence.called if tool not in evidence.needed]
    called = f"{', '.join(instead)} instead" if instead else f"only {', '.join(evidence.called)}"
    rival = (instead or evidence.called)[-1]
    is_offered = not evidence.server.lacks(missed[0])
    return Blame(
        cause="tool_not_called",
        at_fault="model" if is_offered else "server",
        reason=f"{source} uses {', '.join(missed)}, which the model never called. It called {called}.",
        fix=f"Say in the description of {missed[0]} when to use it, and in that of {rival} what it lacks."
        if is_offered
        else f"The model was not offered {missed[0]}. Offer it, or update the proof.",
        tools=(*missed, *(instead or [rival])),
    )


def _if_misled(evidence: Evidence, missed: str, found: Blame) -> Blame:
    """The server's fault, if the last tool that it read from let it think that it had what was asked."""
    if found.at_fault == "server" or evidence.found_nothing or not evidence.fetches:
        return found
    last = evidence.fetches[-1]
    manual = Manual(evidence.server, tool := last.call.name)
    claim = manual.claim_about(evidence.question.prompt) if evidence.amounts else None
    # A ready-made figure, from a tool that says nothing of what it counts.
    is_bare = len(manual.sentences) == 1 and not _REPORTS.isdisjoint(words_of(tool))
    is_misled = claim or evidence.is_repeated or (is_bare and last.holding(evidence.given))
    if missed in evidence.server.named_in(manual.description) or not is_misled:
        return found
    # Any description defines something, so it must be that of a tool on the path, whose figures were used.
    amounts = evidence.amounts
    was_used = amounts and (evidence.comes_to(amounts[1], tool) or last.holding(evidence.given))
    if not (claim and was_used and tool in evidence.needed):
        return found.but(at_fault="server" if evidence.is_repeated else "unknown")
    return found.but(
        at_fault="server",
        reason=f"{found.reason} {claimed(tool, claim)}",
        fix=f"Check that the description of {tool} is true, and say there when to use {missed}.",
        tools=(tool, missed),
    )


def _with_dead_end(leg: Leg, found: Blame) -> Blame:
    """What stopped the trial on its own way. If that was a value which this step gives, the fix says so."""
    evidence = leg.evidence
    if evidence.dead_end is None:
        return found
    last, name = leg.guess or (evidence.dead_end, None)
    tool = last.call.name
    found = found.but(reason=f"{found.reason} {quoted(last, 120)}")
    if name:
        was_told = not last.succeeded or Manual(evidence.server, tool).takes_an_id(name)
        return found.but(
            at_fault="model" if was_told else "server",
            fix=f"In the description of {tool}, say what `{name}` takes, and that {leg.good.tool} gives it.",
            tools=(tool, leg.good.tool),
        )
    # A search that should have found it may be why the model looked no further.
    return found.but(at_fault="unknown") if last.succeeded and tool not in evidence.needed else found


def _not_for_this_item(leg: Leg) -> Blame:
    evidence, amounts = leg.evidence, leg.evidence.amounts
    if not leg.good.has_answer and amounts and amounts[1] > amounts[0]:
        return unknown(evidence)  # A path may look at more items than a reader needs to.
    wider = (fetch for fetch in leg.calls if fetch.selection.items() < leg.selection.items())
    lists = (fetch for fetch in wider if leg.good.items > 1 or (fetch.items and not leg.is_fed))
    if made := leg.adds_to.best if leg.adds_to else next(lists, None):
        effect = "That leaves out what the good path adds with a second call."
        return leg.parted_at(
            made.call, wrong_arguments(evidence, made, leg.differences(made, "select"), effect)
        )
    if leg.path.source != "proof" and not leg.is_fed:
        return unknown(evidence)
    skipped = Blame(
        cause="tool_not_called",
        at_fault="model",
        reason=f"The model called {leg.good.tool}, but never as {leg.parting(None).good}.",
        tools=(leg.good.tool,),
    )
    return leg.parted_at(None, skipped)


def _in_its_place(leg: Leg) -> Fetch | None:
    """A call of another tool that may have served as well."""
    return next((fetch for fetch in reversed(leg.evidence.off_path) if _may_serve(leg, fetch)), None)


def _may_serve(leg: Leg, own: Fetch) -> bool:
    evidence = leg.evidence
    # What the good path reads as a total, it set out to count.
    is_long_enough = evidence.amounts and own.items >= evidence.amounts[0] > 1
    if is_long_enough and own.selection and not (leg.sought or own.holding(evidence.given)):
        return True
    things = listed_by(leg.good.tool)
    # A passing trial shows one way. The trial's own list, or its own look at each item, may be as good.
    is_its_own = (own.selection and own.items > 1) or things == stems(own.call.name.rpartition("_")[2])
    looks = sum(each.call.name == own.call.name for each in evidence.off_path)
    looked_at_each = leg.siblings and looks > 1 and not evidence.stuck
    if leg.path.source == "trial" and ((is_its_own and not leg.is_fed) or looked_at_each):
        return True
    # As `search_notes` does for `list_notes`.
    is_a_list = things is not None and bool(leg.good.items or not leg.is_fed)
    return is_a_list and listed_by(own.call.name) in (things, set())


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
