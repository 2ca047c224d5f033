"""Causes in what was cut from a result before the model saw it."""

import re
from collections.abc import Collection

from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.manual import Manual
from mcp_qa_eval.core.arguments import role_of
from mcp_qa_eval.core.spans import answer_spans, distinctive_span, excerpt, is_distinctive
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import STRUCTURED_LABEL, call_text
from mcp_qa_eval.proofs.rows import Fetch

_RETURN_LESS = "Have {} return less, in pages or with fewer fields, or raise --max-result-chars."
_SHORTEST_PREVIEW = 8
_TRUNCATED = re.compile(r'truncated"\s*:\s*true', re.IGNORECASE)
_SHORTENED = re.compile(
    r'(?:\.\.\.|…|\\u2026)(?:["\])]|\s*$|\s*[\[(|]|\\n)|truncated(?!\W+false)|\d+ more \w+', re.I | re.M
)
_ENDS_A_PREVIEW = re.compile(r'\s*(?:\.\.\.|…|\\u2026|")')


def lost_to_client(evidence: Evidence) -> Blame | None:
    """The answer stood only in what a client keeps from its model."""
    expected = evidence.searchable
    holding = [made for made in evidence.successes if answer_spans(expected, made.result.text)]
    if not (holding and (evidence.stuck or is_distinctive(expected))):
        return None
    for made in holding:
        lost, structured = made.result.lost_to_client, made.result.text.rpartition(STRUCTURED_LABEL)[2]
        if not lost or (lost == "text" and answer_spans(expected, structured)):
            return None
    call, is_large = holding[-1].call, holding[-1].result.lost_to_client == "size"
    return Blame(
        cause="cut_off",
        at_fault="server",
        reason=f"The answer was in a result too large for this client to show whole: {call_text(call, 100)}."
        if is_large
        else f"The answer was only in the text of {call_text(call, 100)}. This client shows its model the "
        "structuredContent instead.",
        fix=f"Have {call.name} return less, in pages or with fewer fields."
        if is_large
        else f"Have {call.name} say in its structuredContent all that its text says.",
        tools=(call.name,),
    )


def cut_off(evidence: Evidence) -> Blame | None:
    for exchange in evidence.successes:
        tool, result = exchange.call.name, exchange.result
        # The cut may fall inside the answer. The last line of what was shown is our note of the cut.
        lost = (
            result.cut_text and result.text.rpartition("\n")[0][-len(evidence.searchable) :] + result.cut_text
        )
        if span := distinctive_span(evidence.searchable, lost):
            return Blame(
                cause="cut_off",
                at_fault="server",
                reason=f"The expected answer was in the {count(result.cut_characters, 'character')} cut "
                f"from the result of {tool}: {excerpt(lost, span)}",
                fix=_RETURN_LESS.format(tool),
                tools=(tool,),
            )
        if quoted := _TRUNCATED.search(result.text) and _broken_off(evidence.searchable, result.text):
            return Blame(
                cause="cut_off",
                at_fault="server",
                reason=f"A preview from {tool} breaks off inside the expected answer, and the full text "
                f"was never fetched: {quoted}",
                fix=f"Say in the description of {tool} that it gives previews, and how to get the rest.",
                tools=(tool,),
            )
    return None


def part_unseen(evidence: Evidence) -> Blame | None:
    """An answer that is counted or computed stands in no result, so the cut itself is the evidence."""
    for exchange in evidence.successes:
        if cut := exchange.result.cut_characters:
            return Blame(
                cause="cut_off",
                at_fault="server",
                reason=f"{evidence.answered}, but {count(cut, 'character')} had been cut from the result of "
                f"{call_text(exchange.call, 100)}.",
                fix=_RETURN_LESS.format(exchange.call.name),
                tools=(exchange.call.name,),
            )
    return None


def shortened(fetch: Fetch, longer: Collection[str], manual: Manual) -> Blame | None:
    """The server cut its own text short. `longer` are the arguments with which the good path got the rest."""
    if not (mark := _SHORTENED.search(fetch.text)):
        return None
    tool, names = fetch.call.name, " and ".join(f"`{name}`" for name in longer)
    return Blame(
        cause="cut_off",
        at_fault="model"
        if all(role_of(name) == "format" and manual.explains(name) for name in longer)
        else "server",
        reason=f"{call_text(fetch.call, 100)} gave a shortened text: {excerpt(fetch.text, mark.span())}",
        fix=f"Where {tool} shortens a text, have its result say that {names} gives the rest.",
        tools=(tool,),
    )


def _broken_off(expected: str, text: str) -> str | None:
    opening = expected[:_SHORTEST_PREVIEW]
    start = text.find(opening) if is_distinctive(opening) else -1
    if start < 0:
        return None
    shared = next((n for n, c in enumerate(expected) if text[start + n : start + n + 1] != c), None)
    if shared is None or not _ENDS_A_PREVIEW.match(text, start + shared):
        return None
    return excerpt(text, (start, start + shared))
