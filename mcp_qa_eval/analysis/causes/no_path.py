"""Causes that need no good path to show."""

from mcp_qa_eval.analysis.causes.answers import misread_in
from mcp_qa_eval.analysis.causes.arguments import empty_result, guessed_id, page_not_fetched
from mcp_qa_eval.analysis.causes.failed_calls import rejected_call
from mcp_qa_eval.analysis.causes.skipped import never_called
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.manual import Manual
from mcp_qa_eval.analysis.wording import asks_of_all, asks_to_compute
from mcp_qa_eval.checks.matchers import as_boolean
from mcp_qa_eval.core.arguments import in_effect, role_of
from mcp_qa_eval.core.question import Call
from mcp_qa_eval.core.spans import answer_spans, distinctive_span
from mcp_qa_eval.core.text import count, shorten, words_of
from mcp_qa_eval.proofs.rows import Fetch


def proof_tool_missed(evidence: Evidence) -> Blame | None:
    """For a proof that did not run, and so shows only its tools."""
    missed = [tool for tool in evidence.needed if tool not in evidence.called]
    if not (missed and evidence.exchanges and evidence.question.proof):
        return None
    before = evidence.needed[: evidence.needed.index(missed[0])]
    paged = {step.tool for step in evidence.question.proof.steps if isinstance(step, Call) and step.paging}
    for fetch in (fetch for fetch in evidence.fetches if fetch.call.name in before):
        if evidence.is_empty(fetch) or (fetch.page_left and fetch.call.name in paged):
            return None
    succeeded = {fetch.call.name for fetch in evidence.fetches}
    return never_called(evidence, missed, "The proof") if succeeded.issuperset(before) else None


def skipped_a_look_up(evidence: Evidence) -> Blame | None:
    last = evidence.dead_end
    return guessed_id(evidence, last) if last and rejected_call(evidence) else None


def believed_empty(evidence: Evidence) -> Blame | None:
    """Its last search found nothing, and so says its answer."""
    searches = [fetch for fetch in evidence.fetches if fetch.selection]
    if not evidence.found_nothing or evidence.sighting or not searches:
        return None
    last = searches[-1]
    alike = evidence.fetches_of(last.call.name)
    # A search that gave something once may have been enough.
    if evidence.is_empty(last) and (evidence.given or all(map(evidence.is_empty, alike))):
        return empty_result(evidence, last, {})
    return None


def page_left(evidence: Evidence) -> Blame | None:
    """Stopping at the first page is often right, so it counts only where more was plainly needed."""
    needs_all = asks_of_all(evidence.question.prompt)
    if evidence.sighting and not (needs_all and evidence.amounts is None and _is_common(evidence)):
        return None
    for fetch in evidence.fetches:
        later = [each for each in evidence.fetches if each.position > fetch.position]
        if not fetch.page_left or any(each.call.name == fetch.call.name for each in later):
            continue
        is_sorted = in_effect(fetch.call.arguments, evidence.server.tool(fetch.call.name), "order")
        # It may have asked for one page only to read the total.
        read_the_total = (
            evidence.amounts and evidence.amounts[1] > fetch.items and _in_envelope(evidence, fetch)
        )
        was_enough = later or fetch.holding(evidence.given)
        if not read_the_total and (evidence.stuck or (not is_sorted and (needs_all or not was_enough))):
            return page_not_fetched(fetch)
    return None


def _is_common(evidence: Evidence) -> bool:
    """The expected answer is on several rows, so seeing it is not the same as finding it."""
    return any(len(fetch.holding(evidence.searchable)) > 1 for fetch in evidence.fetches)


def _in_envelope(evidence: Evidence, fetch: Fetch) -> bool:
    return bool(answer_spans(evidence.given, fetch.text)) and not fetch.holding(evidence.given)


def misread(evidence: Evidence) -> Blame | None:
    """A list of candidates holds the answer whatever tells them apart, so with no path it shows little."""
    if (seen := evidence.sighting) is None:
        return None
    # Where trials agree on another value of a result, it may be the pinned one that was misread.
    if evidence.peers.agreeing_on(evidence.given) and evidence.saw(evidence.given):
        return None
    exchange = evidence.exchanges[seen.position]
    is_last = exchange is evidence.successes[-1]
    is_beside = evidence.given and answer_spans(evidence.given, exchange.result.text)
    is_a_list = any(fetch.items > 1 and exchange in fetch.exchanges for fetch in evidence.fetches)
    if (is_last or is_beside) and not (is_a_list and is_beside):
        return misread_in(evidence, seen.tool, seen.excerpt)
    return None


def agreed_on_another(evidence: Evidence) -> Blame | None:
    given = evidence.given
    if evidence.question.proof or answer_spans(given, evidence.question.prompt):
        return None
    holder = next((fetch for fetch in reversed(evidence.fetches) if fetch.holding(given)), None)
    # A short value stands in any list. But a short name, such as Zoe, in a lone record is no chance.
    is_a_name = len(given) > 2 and given.isalpha() and as_boolean(given) is None
    if not (holder and ((is_a_name and holder.items < 2) or distinctive_span(given, holder.text))):
        return None
    if not (agreeing := evidence.peers.agreeing_on(given)):
        return None
    # Trials that make the same slip agree too.
    if (
        evidence.sighting
        or (evidence.amounts and asks_to_compute(evidence.question.prompt))
        or any(_may_be_a_slip(evidence, fetch) for fetch in evidence.fetches)
    ):
        return None
    return Blame(
        cause="answer_doubtful",
        at_fault="question",
        reason=f"{count(agreeing, 'trial')} answered “{shorten(given)}”, and nothing proves "
        f"“{evidence.expected}”. {holder.call.name} gave: {holder.quoting(given)}",
        fix="Check the pinned answer against the server, with `prove`.",
    )


def _may_be_a_slip(evidence: Evidence, fetch: Fetch) -> bool:
    """It chose from a list, and may have chosen wrongly or from too little. Or a default chose for it."""
    manual = Manual(evidence.server, fetch.call.name)
    unset = [
        name for name in manual.arguments.keys() - fetch.call.arguments.keys() if role_of(name) == "select"
    ]
    if any(isinstance(manual.default_of(name), str) for name in unset):
        return True
    if fetch.items < 2:
        return False
    asked = set(words_of(evidence.question.prompt))
    later = (each for each in evidence.fetches if each.position > fetch.position)
    taken = [evidence.given, *(value for each in later for value in each.selection.values())]
    chosen = {row for value in taken for row in fetch.holding(value)}
    fit, rival = (
        max((len(asked.intersection(words_of(row.text))) for row in rows), default=0)
        for rows in (chosen, set(fetch.rows) - chosen)
    )
    if chosen and fit != rival:
        return fit < rival
    return bool(fetch.page_left or unset)


def doubted(evidence: Evidence) -> Blame | None:
    if not evidence.trial.doubt:
        return None
    return Blame(
        cause="answer_doubtful",
        at_fault="question",
        reason=f"{evidence.answered}, and said that the question reads two ways: "
        f"“{shorten(evidence.trial.doubt, 300)}”",
        fix="Reword the question so that it has one reading.",
    )


def data_changed(evidence: Evidence) -> Blame | None:
    verification = evidence.verification
    if (
        not (verification and verification.changed and evidence.exchanges)
        or evidence.trial.ending != "finished"
    ):
        return None
    # A proof that still holds has shown that the change does not matter.
    if verification.status == "holds":
        return None
    return Blame(
        cause="data_changed",
        at_fault="question",
        reason=f"The data has changed since it was pinned. {shorten(verification.reason, 300)}".strip(),
        fix="Check the pinned answer against the server, then pin it again with `run --pin`.",
    )
