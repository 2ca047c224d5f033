"""Tells whether a result has changed, apart from what changes by itself."""

from mcp_qa_eval.core.tools import ToolResult
from mcp_qa_eval.proofs.locks.comparison import compare
from mcp_qa_eval.proofs.locks.evidence import evidence_of, spell
from mcp_qa_eval.proofs.locks.times import follows_the_clock
from mcp_qa_eval.proofs.locks.volatility import UnstableError, generalise


def result_difference(before: ToolResult, again: ToolResult, after: ToolResult) -> str | None:
    """How `after` differs from two earlier results of the same call, in what those two agree on.

    None if it does not, or if the two are too unlike for anything to be told.
    """
    try:
        found = compare(generalise(evidence_of(before), evidence_of(again)), evidence_of(after))
    except (UnstableError, RecursionError):
        return None
    if found.differences:
        return str(found.differences[0])
    if follows_the_clock(found.readings, None):
        return None
    return next(f"{spell(each.path)} is another time" for each in found.readings if each.shift)
