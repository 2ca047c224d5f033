"""The tools that lint a target, or a folder of skills."""

from typing import Annotated, Literal

from pydantic import Field

from mcp_qa_eval.commands import lint as linting
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.lint.report import Finding, LintReport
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


class Linted(Frozen):
    verdict: Literal["pass", "fail", "incomplete"]
    summary: str
    outage: str | None = None
    findings: list[Finding]
    next_cursor: str | None = None


async def lint_server(
    bounds: Bounds,
    # Required, so that a lint probe of this very tool can't start a server that is probed in its turn.
    target: Annotated[str, Field(description="A name from list_targets.")],
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> Linted:
    """Check a target's tool contract and protocol: descriptions, schemas, annotations, paging and errors.
    It calls only read-only tools, and costs nothing. Each finding has a fix, and errors come first."""
    page = Page(limit, cursor)
    return _linted(await linting.lint_server(bounds.targets.aim(target)), page)


def lint_skills(
    bounds: Bounds,
    folder: Annotated[str, Field(min_length=1, description="One skill's folder, or a folder of them.")],
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> Linted:
    """Check each SKILL.md under a folder against the Agent Skills specification, and for missing files and
    duplicates. Each finding has a fix, and errors come first."""
    page = Page(limit, cursor)
    return _linted(linting.lint_skills(bounds.folder.skills(folder), bounds.settings), page)


def _linted(report: LintReport, page: Page) -> Linted:
    return Linted(
        verdict=report.document()["verdict"],
        summary=report.summary,
        outage=report.outage,
        findings=page.take(report.findings),
        next_cursor=page.next_cursor,
    )


TOOLS = [Tool(lint_server, READS_A_TARGET), Tool(lint_skills, READS_FILES)]
