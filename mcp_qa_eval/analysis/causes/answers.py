"""Causes in what the model made of its results, and those that need no good path."""

import re
from collections.abc import Sequence
from decimal import Decimal

from mcp_qa_eval.analysis.causes.arguments import EVERYTHING, empty_result, page_not_fetched
from mcp_qa_eval.analysis.causes.cuts import part_unseen
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.checks.matchers import as_boolean
from mcp_qa_eval.core.arguments import in_effect, role_of
from mcp_qa_eval.core.good_path import GoodPath
from mcp_qa_eval.core.question import Call
from mcp_qa_eval.core.spans import answer_spans, distinctive_span
from mcp_qa_eval.core.text import count, shorten, words_of
from mcp_qa_eval.core.tools import call_text
from mcp_qa_eval.proofs.rows import Fetch, Row, adds_up_to, quantities

_COMPUTED = r"how (?:many|much|long)|number of|count|total|sum|together|average|mean|difference|percent\w*"
_ASKS_TO_COMPUTE = re.compile(rf"\b(?:{_COMPUTED})\b", re.IGNORECASE)
_ASKS_OF_ALL = re.compile(
    rf"\b(?:{_COMPUTED}|most|least|last|(?:lat|new|old|earli|high|low|larg|small|bigg|long|short|cheap|few)est)\b",
    re.IGNORECASE,
)
_NOTHING = re.compile(
    r"\W*(?:0(?:\.0+)?|zero|none|no|nobody|no one|nothing|false|n/a|never)?\W*", re.IGNORECASE
)


def unknown(evidence: Evidence) -> Blame:
    if evidence.gave_up and evidence.exchanges:
        last = evidence.exchanges[-1]
        return Blame(
            cause="gave_up",
            reason=f"The model answered NOT_FOUND after {count(len(evidence.exchanges), 'call')}. "
            f"The last, {call_text(last.call, 100)}, gave: {shorten(last.result.text[:2000], 120)}",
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
    tools = [waypoint.tool for waypoint in path.waypoints if waypoint.has_answer] or [path.waypoints[-1].tool]
    read = [fetch for fetch in evidence.fetches if fetch.call.name == tools[0]] or evidence.fetches
    holder = next((fetch for fetch in reversed(read) if fetch.holding(evidence.searchable)), None)
    stands = any(waypoint.has_answer for waypoint in path.waypoints)
    # Both numbers stand in one text, and neither by chance.
    is_picked = holder and len(evidence.expected) > 2 and holder.holding(evidence.given)
    if not stands and evidence.amounts and not (is_picked and not adds_up_to(evidence.amounts[0], read)):
        fields = _fields_with(evidence.amounts[0], read)  # Which may be written in another way.
        if _ASKS_TO_COMPUTE.search(evidence.question.prompt) or not (holder or fields):
            return miscalculated(evidence, read)
        if fields:
            return misread_in(evidence, read[-1].call.name, shorten(fields[0].text, 120))
    # A count may stand in an id.
    is_by_chance = not (stands or evidence.amounts) and evidence.expected.isdigit()
    if holder and not is_by_chance:
        return misread_in(evidence, holder.call.name, holder.quoting(evidence.searchable))
    if stands and evidence.sighting:
        return misread_in(evidence, evidence.sighting.tool, evidence.sighting.excerpt)
    if evidence.gave_up:
        return unknown(evidence).but(at_fault="model")
    # Yes or no, or one of the question's own choices, is worked out by comparing.
    is_compared = as_boolean(evidence.expected) is not None or answer_spans(
        evidence.expected, evidence.question.prompt
    )
    return miscalculated(evidence, read) if is_compared else unknown(evidence)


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
    if not (fields := _fields_with(amounts[1], read) if amounts and amounts[1] else []):
        return found
    # A false description and a careless model give the same transcript. Only a model that never varies
    # points at the description.
    return found.but(
        at_fault="server" if evidence.peers.agreeing_on(evidence.given) else "unknown",
        reason=f"{found.reason} It took a value of {tool} as it stood: {shorten(fields[0].text, 120)}",
        fix=f"Check that the description of {tool} says truly what each number includes.",
    )


def misread_in(evidence: Evidence, tool: str, quoted: str) -> Blame:
    return Blame(
        cause="misread",
        at_fault="model",
        reason=f"{evidence.answered}, though {tool} had returned the expected answer: {quoted}",
        fix=f"Make the result of {tool} easier to read (fewer fields, clearer names), "
        "and check that the question has only one reading.",
        tools=(tool,),
    )


def never_called(evidence: Evidence, missed: Sequence[str], source: str) -> Blame:
    instead = [tool for tool in evidence.called if tool not in evidence.needed]
    called = f"{', '.join(instead)} instead" if instead else f"only {', '.join(evidence.called)}"
    if evidence.server.tools and evidence.server.tool(missed[0]) is None:
        fix = f"The model was not offered {missed[0]}. Offer it, or update the proof."
    else:
        rival = (instead or evidence.called)[-1]
        fix = f"Say in the description of {missed[0]} when to use it, and in that of {rival} what it lacks."
    return Blame(
        cause="tool_not_called",
        at_fault="server",
        reason=f"{source} uses {', '.join(missed)}, which the model never called. It called {called}.",
        fix=fix,
        tools=(*missed, *(instead or evidence.called[-1:])),
    )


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


def believed_empty(evidence: Evidence) -> Blame | None:
    """Its last search found nothing, and so says its answer."""
    searches = [fetch for fetch in evidence.fetches if fetch.selection]
    if not _NOTHING.fullmatch(evidence.given) or evidence.sighting or not searches:
        return None
    last = searches[-1]
    alike = [fetch for fetch in evidence.fetches if fetch.call.name == last.call.name]
    # A search that gave something once may have been enough.
    if evidence.is_empty(last) and (evidence.given or all(map(evidence.is_empty, alike))):
        return empty_result(evidence, last, {})
    return None


def page_left(evidence: Evidence) -> Blame | None:
    """Stopping at the first page is often right, so it counts only where more was plainly needed."""
    needs_all = bool(_ASKS_OF_ALL.search(evidence.question.prompt))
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
    exchange = evidence.exchanges[seen.position]
    is_last = exchange is evidence.successes[-1]
    is_beside = evidence.given and answer_spans(evidence.given, exchange.result.text)
    is_a_list = any(fetch.items > 1 and exchange in fetch.exchanges for fetch in evidence.fetches)
    if (is_last or is_beside) and not (is_a_list and is_beside):
        return misread_in(evidence, seen.tool, seen.excerpt)
    return None


def miscounted(evidence: Evidence) -> Blame | None:
    """The expected answer is the length, or a column's sum, of the last list."""
    last = evidence.fetches[-1:]
    if evidence.path is None and evidence.peers.agreeing_on(evidence.given):
        return None  # Slips differ from trial to trial, so they more likely left some rows out on purpose.
    if evidence.amounts and last and last[0].items > 2 and adds_up_to(evidence.amounts[0], last):
        return miscalculated(evidence, last)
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
        or (evidence.amounts and _ASKS_TO_COMPUTE.search(evidence.question.prompt))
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
    declared = evidence.server.arguments_of(fetch.call.name)
    unset = [name for name in declared.keys() - fetch.call.arguments.keys() if role_of(name) == "select"]
    defaults = (declared[name].get("default") for name in unset)
    if any(each and isinstance(each, str) and each not in EVERYTHING for each in defaults):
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
