"""Finds the questions that a model answers with no tools."""

from collections.abc import Sequence

from mcp_qa_eval.agent import converse
from mcp_qa_eval.audit.findings import Finding, Note, Outage, Skipped
from mcp_qa_eval.audit.wording import rests_on_its_answer
from mcp_qa_eval.checks import match_answer
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.conversation import Conversation, Model
from mcp_qa_eval.core.errors import FatalModelError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.tools import Server, ToolCall, ToolResult

RULE = "no-tools-needed"

# Not the run's prompt, which insists on a tool call and lets a model answer NOT_FOUND.
_SYSTEM = """\
You have no tools. Answer from what you know, and if you don't know, give your best guess. Write the \
answer in <response> tags: a bare number, name or value, in the form that was asked for."""


class _NoTools:
    server = Server()

    async def call(self, call: ToolCall) -> ToolResult:
        return ToolResult(text="There are no tools. Give your best guess.", is_error=True)


async def audit_guessing(
    questions: Sequence[Question], name: str, model: Model, *, match: Match, concurrency: int
) -> list[Note]:
    asked = list(filter(rests_on_its_answer, questions))
    if not asked:
        return [Skipped(RULE, "no question is passed by its answer alone")]
    notes: dict[str, list[Note]] = {}

    async def ask(question: Question) -> None:
        notes[question.id] = await _guess(question, name, model, question.match or match)

    stopped: list[Note] = []
    try:
        await for_each(asked, ask, concurrency)
    except FatalModelError as error:
        left = tuple(question.id for question in asked if question.id not in notes)
        stopped = [Outage(str(error)), Skipped(RULE, "the model's API failed", left)]
    return [note for question in asked for note in notes.get(question.id, ())] + stopped


async def _guess(question: Question, name: str, model: Model, match: Match) -> list[Note]:
    """A right answer is asked for again, to tell knowledge from luck."""
    right = 0
    while right < 2:
        trial = await converse(Conversation(_SYSTEM, (), question.prompt), model, _NoTools(), max_steps=2)
        if trial.ending == "model_error":
            return [Outage(trial.detail), Skipped(RULE, "the model's API failed", (question.id,))]
        if trial.ending != "finished":
            return [Skipped(RULE, trial.detail, (question.id,))]
        answer = trial.reply.strip() if trial.answer is None else trial.answer
        verdict = match_answer(question.expected or "", answer, match)
        if verdict.outcome != "pass" and not verdict.near_miss:
            break
        right += 1
    if right == 1:
        return [Finding(RULE, "warning", question.id, f"{name} guessed it with no tools, in one try of two.")]
    return [Finding(RULE, "error", question.id, f"{name} answered it with no tools, twice.")] if right else []
