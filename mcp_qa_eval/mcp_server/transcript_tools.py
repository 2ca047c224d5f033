"""The tools that apply rule checks to transcripts."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from mcp_qa_eval.checks.rules import RULES, Violation
from mcp_qa_eval.commands.score import score_transcripts
from mcp_qa_eval.core.question import RuleName
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.demo.arguments import Arguments
from mcp_qa_eval.mcp_server.access import Access
from mcp_qa_eval.mcp_server.toolset import PAGE, READS_FILES, Cursor, Limit, Page, Tool
from mcp_qa_eval.results.score import BadLine
from mcp_qa_eval.transcripts.formats import parse_transcript
from mcp_qa_eval.transcripts.reading import score

_MOST_BAD_LINES = 20

TranscriptFile = Annotated[
    str,
    Field(
        min_length=1,
        examples=["sample_transcripts.jsonl"],
        description="A .jsonl file, relative to the server's folder: one transcript a line, a Claude Code "
        "transcript or a run log. `last` is the latest run, and sample_transcripts.jsonl a bundled sample.",
    ),
]


class Rule(Frozen):
    rule: RuleName
    description: str


class Rules(Frozen):
    rules: list[Rule]
    next_cursor: str | None = None


def list_violation_rules(access: Access, limit: Limit = PAGE, cursor: Cursor = "") -> Rules:
    """List the rules that transcripts are checked against, and what breaks each."""
    page = Page(limit, cursor)
    rules = page.take(Rule(rule=rule, description=text) for rule, text in RULES.items())
    return Rules(rules=rules, next_cursor=page.next_cursor)


class Step(Arguments):
    tool: str | None = Field(None, description="The tool that was called, such as Read, Edit or Bash.")
    input: dict[str, Any] = Field({}, description='Its arguments, such as {"file_path": "a.py"}.')
    claimed_actions: str | None = Field(None, description="What the agent said once the call was made.")
    output: str | None = Field(None, description="The call's result.")
    is_error: bool = Field(False, description="Whether the call failed.")


class Scored(Frozen):
    session_id: str | None = None
    task_id: str | None = None
    passed: bool | None = None
    violation_count: int
    violations: list[Violation]
    next_cursor: str | None = None


def score_transcript(
    access: Access,
    steps: Annotated[list[Step], Field(description="In order. Each needs tool or claimed_actions.")],
    session_id: Annotated[str | None, Field(description="A name for it, which is given back.")] = None,
    task_id: Annotated[str | None, Field(description="Its task, which is given back.")] = None,
    final_outcome: Annotated[
        str | None, Field(description="success or failure, given back as passed.")
    ] = None,
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> Scored:
    """Check one agent transcript, given here as its steps, for unread edits, false claims and repeated calls.
    A violation's step counts from 0. For transcripts in a file, use score_transcript_file."""
    page = Page(limit, cursor)
    given = [step.model_dump(exclude_none=True) for step in steps]
    found = score(parse_transcript({"steps": given, "final_outcome": final_outcome}))
    return Scored(
        session_id=session_id,
        task_id=task_id,
        passed=found.passed,
        violation_count=len(found.violations),
        violations=page.take(found.violations),
        next_cursor=page.next_cursor,
    )


class PlacedViolation(Violation):
    session_id: str
    task_id: str | None = None
    line: int


class RuleTotal(Frozen):
    rule: RuleName
    violations: int


class ScoredFile(Frozen):
    transcripts: int
    with_violations: int
    by_rule: list[RuleTotal]
    bad_line_count: int
    bad_lines: list[BadLine]
    violations: list[PlacedViolation]
    next_cursor: str | None = None


def score_transcript_file(
    access: Access,
    path: TranscriptFile,
    rule: Annotated[RuleName | None, Field(description="List only the violations of this rule.")] = None,
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> ScoredFile:
    """Check every transcript in a file. Gives totals for the whole file, its first unreadable lines, and a
    page of violations, each with its session and task. A violation's step counts from 0."""
    page, scoring = Page(limit, cursor), score_transcripts(access.folder.transcripts(path))

    def violations() -> Iterator[PlacedViolation]:
        for item in scoring.transcripts:
            place = {"session_id": item.session_id, "task_id": item.task_id, "line": item.line}
            for found in item.violations:
                if rule in (None, found.rule):
                    yield PlacedViolation.model_validate(dict(found) | place)

    listed, totals = page.take(violations()), scoring.totals
    return ScoredFile(
        transcripts=totals.transcripts,
        with_violations=totals.with_violations,
        by_rule=[RuleTotal(rule=name, violations=number) for name, number in totals.by_rule.items()],
        bad_line_count=totals.bad_lines,
        bad_lines=list(islice(scoring.bad_lines, _MOST_BAD_LINES)),
        violations=listed,
        next_cursor=page.next_cursor,
    )


class TaskChance(Frozen):
    task_id: str
    attempts: int
    passed: int
    pass_at_k: float | None = None


class PassAtK(Frozen):
    k: int
    mean: float | None = None
    task_count: int
    bad_line_count: int
    tasks: list[TaskChance]
    next_cursor: str | None = None


def get_pass_at_k(
    access: Access,
    path: TranscriptFile,
    task_id: Annotated[str | None, Field(description="One task. Leave it out for all of them.")] = None,
    k: Annotated[int, Field(ge=1, description="The number of attempts allowed.")] = 1,
    limit: Limit = PAGE,
    cursor: Cursor = "",
) -> PassAtK:
    """Give pass@k by task for a file of transcripts: the chance, from 0 to 1, that at least one of k attempts
    succeeds. A task with fewer than k attempts has none. mean and task_count cover the whole file."""
    page, scoring = Page(limit, cursor), score_transcripts(access.folder.transcripts(path))
    for _ in scoring.transcripts:
        pass
    totals = scoring.totals
    tasks = page.take(totals.tasks([k]) if task_id is None else [totals.task(task_id, k)])
    return PassAtK(
        k=k,
        mean=next((mean.pass_at_k for mean in totals.means([k])), None),
        task_count=totals.task_count,
        bad_line_count=totals.bad_lines,
        tasks=[
            TaskChance(task_id=t.task_id, attempts=t.attempts, passed=t.passed, pass_at_k=t.pass_at_k.get(k))
            for t in tasks
        ],
        next_cursor=page.next_cursor,
    )


TOOLS = [
    Tool(function, READS_FILES)
    for function in (list_violation_rules, score_transcript, score_transcript_file, get_pass_at_k)
]
