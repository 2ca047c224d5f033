"""The tools that check question files, servers and skills, with no model."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from mcp_qa_eval.commands import lint as linting
from mcp_qa_eval.commands.validate import validate_files, with_variables
from mcp_qa_eval.commands.verify import verify_files
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.question import Problem
from mcp_qa_eval.core.trial import VerificationStatus
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.mcp_server.access import Access
from mcp_qa_eval.mcp_server.toolset import (
    PAGE,
    READS_A_TARGET,
    READS_FILES,
    Cursor,
    Limit,
    Page,
    Selection,
    Tool,
)
from mcp_qa_eval.results.findings import Finding, LintResult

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

_WORST_FIRST: tuple[VerificationStatus, ...] = ("error", "broken", "stale", "unproven", "holds")


class TargetList(Frozen):
    targets: list[str]
    budget_left: float | None = None
    next_cursor: str | None = None


def list_targets(access: Access, limit: Limit = PAGE, cursor: Cursor = "") -> TargetList:
    """List the MCP servers that may be verified, linted and run, and the US dollars left to spend on a model.
    With no budget_left, runs use no model."""
    page = Page(limit, cursor)
    return TargetList(
        targets=page.take(access.targets.names),
        budget_left=access.budget.left if access.budget else None,
        next_cursor=page.next_cursor,
    )


class Validation(Selection):
    valid: bool
    questions: int
    unscorable: int
    errors: int
    warnings: int
    problems: list[Problem]
    next_cursor: str | None = None


def validate_questions(access: Access, files: Files, limit: Limit = PAGE, cursor: Cursor = "") -> Validation:
    """Read question files and list their problems by line, errors first. It starts no server, so use it after
    each edit of a question file."""
    page, result = Page(limit, cursor), validate_files(access.folder.question_files(files))
    settings = access.settings
    with suppress(SetupError):  # A file can be validated with no target.
        settings = access.targets.settings_for(None, result.files)
    result = with_variables(result, lambda: settings)
    return Validation.of(
        result,
        valid=not result.errors,
        questions=len(result.questions),
        unscorable=sum(not question.scorable for question in result.questions),
        problems=page.take(sorted(result.problems, key=lambda problem: problem.severity != "error")),
        next_cursor=page.next_cursor,
    )


class CheckedAnswer(Selection):
    file: str
    id: str
    status: VerificationStatus
    expected: str | None = None
    derived: str | None = None
    reason: str | None = None
    changed: bool


class CheckedAnswers(Frozen):
    target: str
    holds: int
    stale: int
    broken: int
    unproven: int
    changed: int
    errors: int
    questions: list[CheckedAnswer]
    next_cursor: str | None = None


async def verify_answers(
    access: Access,
    files: Files,
    target: TargetName = None,
    only: Only = None,
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> CheckedAnswers:
    """Check that the pinned answers of question files are still true of the live target, by their proofs and
    locks. It costs nothing. A stale answer differs from what the target now gives; a broken one can
    no longer be reached. The worst come first."""
    page, paths = Page(limit, cursor), access.folder.question_files(files)
    settings = access.targets.settings_for(target, validate_files(paths).files)
    verified = await verify_files(paths, settings.but(only=tuple(only or ())))
    if verified.outage:
        raise ServerError(verified.outage)
    answers = (
        CheckedAnswer.of(each, reason=each.reason or None)
        for status in _WORST_FIRST
        for each in verified.having(status)
    )
    return CheckedAnswers(
        target=verified.target,
        holds=len(verified.having("holds")),
        stale=len(verified.having("stale")),
        broken=len(verified.having("broken")),
        unproven=len(verified.having("unproven")),
        changed=len(verified.changed),
        errors=len(verified.having("error")),
        questions=page.take(answers),
        next_cursor=page.next_cursor,
    )


class Linted(Selection):
    verdict: Literal["pass", "fail", "incomplete"]
    summary: str
    outage: str | None = None
    findings: list[Finding]
    next_cursor: str | None = None


async def lint_server(
    access: Access,
    # Required, so that a lint probe of this very tool can't start a server that is probed in its turn.
    target: Annotated[str, Field(description="A name from list_targets.")],
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> Linted:
    """Check a target's tool contract and protocol: descriptions, schemas, annotations, paging and errors.
    It calls only read-only tools, and costs nothing. Each finding has a fix, and errors come first."""
    page = Page(limit, cursor)
    return _linted(await linting.lint_server(access.targets.settings_for(target)), page)


def lint_skills(
    access: Access,
    folder: Annotated[str, Field(min_length=1, description="One skill's folder, or a folder of them.")],
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> Linted:
    """Check each SKILL.md under a folder against the Agent Skills specification, and for missing files and
    duplicates. Each finding has a fix, and errors come first."""
    page = Page(limit, cursor)
    return _linted(linting.lint_skills(access.folder.skills(folder), access.settings), page)


def _linted(result: LintResult, page: Page) -> Linted:
    return Linted.of(result, findings=page.take(result.findings), next_cursor=page.next_cursor)


TOOLS = [
    Tool(list_targets, READS_FILES),
    Tool(validate_questions, READS_FILES),
    Tool(verify_answers, READS_A_TARGET),
    Tool(lint_server, READS_A_TARGET),
    Tool(lint_skills, READS_FILES),
]
