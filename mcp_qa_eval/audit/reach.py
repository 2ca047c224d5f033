"""Finds the tools that no question reaches."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from mcp_qa_eval.audit.findings import Finding, Note, Skipped
from mcp_qa_eval.core.case import Before, Called
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.proofs import Lock

RULE = "unreached-tool"


def audit_reach(questions: Sequence[Question], lock: Lock | None, server: Server) -> Iterator[Note]:
    reaches = [set(_reached(question, lock)) for question in questions]
    reached = set().union(*reaches)
    if not reached:
        yield Skipped(RULE, "no question has a proof, a lock or a check that names a tool")
        return
    left = [
        tool
        for tool in server.tools
        if not tool.synthetic and not any(fnmatchcase(tool.name, name) for name in reached)
    ]
    if not any(question.writes or question.intent for question in questions):
        if writing := tuple(tool.name for tool in left if not tool.read_only):
            yield Skipped(RULE, "the file only reads, and these are not marked read-only", writing)
        left = [tool for tool in left if tool.read_only]
    unknown = sum(not tools and not each.intent for each, tools in zip(questions, reaches, strict=True))
    caveat = f", unless the {count(unknown, 'question')} with no proof or lock can" if unknown else ""
    for tool in left:
        yield Finding(RULE, "warning", tool.name, f"No question reaches it{caveat}.")


def _reached(question: Question, lock: Lock | None) -> Iterator[str]:
    yield from question.proof.tools if question.proof else ()
    yield from question.intent.tools if question.intent else ()
    yield from (call.tool for call in question.script)
    if lock and (entry := lock.questions.get(question.identity)):
        yield from (lock.calls[name].tool for name in entry.calls)
    for check in question.checks:
        if isinstance(check, Called):
            yield check.tool
        elif isinstance(check, Before):
            yield from (check.first, check.then)
