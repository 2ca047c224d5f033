"""The tools that check question files and servers, with no model."""

from typing import Annotated, Literal

from pydantic import Field

from mcp_qa_eval.commands.validate import inspect_files
from mcp_qa_eval.commands.verify import verify_files
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.mcp_server.toolset import (
    PAGE,
    READS_A_TARGET,
    READS_FILES,
    Bounds,
    Cursor,
    Limit,
    Page,
    Tool,
)

Files = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    Field(
        min_length=1,
        max_length=50,
        examples=[["serve_eval.xml"]],
        description="Question files (.xml or .yaml) or folders of them, relative to the server's folder.",
    ),
]
TargetName = Annotated[
    str | None,
    Field(description="A name from list_targets. Default: the one that the files name, or the only one."),
]
Only = Annotated[list[str] | None, Field(description="Only the questions with these ids or categories.")]

_WORST_FIRST = ("error", "stale", "unproven", "holds")


class Offer(Frozen):
    targets: list[str]
    budget_left: float | None = None
    next_cursor: str | None = None


def list_targets(bounds: Bounds, limit: Limit = PAGE, cursor: Cursor = "") -> Offer:
    """List the MCP servers that may be verified, linted and run, and the US dollars left to spend on a model.
    With no budget_left, runs use no model."""
    page = Page(limit, cursor)
    return Offer(
        targets=page.take(bounds.targets.names),
        budget_left=bounds.allowance.left if bounds.allowance else None,
        next_cursor=page.next_cursor,
    )


class FileProblem(Frozen):
    file: str
    line: int | None = None
    severity: Literal["error", "warning"]
    message: str


class Validation(Frozen):
    valid: bool
    questions: int
    unscorable: int
    errors: int
    warnings: int
    problems: list[FileProblem]
    next_cursor: str | None = None


def validate_questions(bounds: Bounds, files: Files, limit: Limit = PAGE, cursor: Cursor = "") -> Validation:
    """Read question files and list their problems by line, errors first. It starts no server, so use it after
    each edit of a question file."""
    page, read = Page(limit, cursor), inspect_files(bounds.folder.question_files(files))
    problems = [FileProblem(file=file.name, **dict(problem)) for file in read for problem in file.problems]
    questions = [question for file in read for question in file.questions]
    errors = sum(problem.severity == "error" for problem in problems)
    return Validation(
        valid=not errors,
        questions=len(questions),
        unscorable=sum(bool(question.unscorable) for question in questions),
        errors=errors,
        warnings=len(problems) - errors,
        problems=page.take(sorted(problems, key=lambda problem: problem.severity != "error")),
        next_cursor=page.next_cursor,
    )


class CheckedAnswer(Frozen):
    file: str
    id: str
    status: Literal["holds", "stale", "unproven", "error"]
    expected: str | None = None
    derived: str | None = None
    reason: str | None = None


class CheckedAnswers(Frozen):
    target: str
    holds: int
    stale: int
    unproven: int
    errors: int
    questions: list[CheckedAnswer]
    next_cursor: str | None = None


async def verify_answers(
    bounds: Bounds,
    files: Files,
    target: TargetName = None,
    only: Only = None,
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> CheckedAnswers:
    """Check that the pinned answers of question files are still true of the live target, by their proofs and
    locks. It costs nothing. A stale answer differs from what the target now gives. The worst come first."""
    page, paths = Page(limit, cursor), bounds.folder.question_files(files)
    settings = bounds.targets.aim(target, inspect_files(paths))
    verified = await verify_files(paths, settings.but(only=tuple(only or ())))
    if verified.outage:
        raise ServerError(verified.outage)
    answers = (
        CheckedAnswer(
            file=each.question.file,
            id=each.question.id,
            status=each.verification.status,
            expected=each.question.expected,
            derived=each.verification.derived,
            reason=each.verification.reason or None,
        )
        for status in _WORST_FIRST
        for each in verified.having(status)
    )
    return CheckedAnswers(
        target=verified.target,
        holds=len(verified.having("holds")),
        stale=len(verified.having("stale")),
        unproven=len(verified.having("unproven")),
        errors=len(verified.having("error")),
        questions=page.take(answers),
        next_cursor=page.next_cursor,
    )


TOOLS = [
    Tool(list_targets, READS_FILES),
    Tool(validate_questions, READS_FILES),
    Tool(verify_answers, READS_A_TARGET),
]
