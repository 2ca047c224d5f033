"""Draws what `validate` read."""

from collections.abc import Sequence

from rich.console import Console

from mcp_qa_eval.cli.output import say
from mcp_qa_eval.commands.validate import locate
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.text import count, shorten


def files_json(files: Sequence[QuestionFile]) -> JsonObject:
    questions = [
        {
            "file": file.name,
            "id": question.id,
            "line": question.line,
            "category": question.category,
            "question": question.prompt,
            "expected": question.expected,
            "scorable": not question.unscorable,
            "has_proof": question.proof is not None,
        }
        for file in files
        for question in file.questions
    ]
    problems = [{"file": file.name, **problem.model_dump()} for file in files for problem in file.problems]
    return {"format": 1, "questions": questions, "problems": problems}


def _graded_by(question: Question) -> str:
    if question.unscorable:
        return "(unscorable)"
    if question.expected is not None:
        return question.expected
    if question.script:
        return f"({count(len(question.script), 'scripted call')})"
    return "(intent)" if question.intent else f"({count(len(question.checks), 'check')})"


def print_files(files: Sequence[QuestionFile], console: Console) -> None:
    for file in files:
        id_width = min(24, max((len(question.id) for question in file.questions), default=0))
        width = max(20, console.width - id_width - 28)
        rows = [
            f"  {shorten(q.id, id_width):<{id_width}}  {shorten(q.prompt, width):<{width}}  "
            f"{shorten(_graded_by(q), 22)}"
            for q in file.questions
        ]
        say("\n".join([file.name, *rows]), console=console)
        for problem in file.problems:
            style = "bold red" if problem.severity == "error" else "yellow"
            say(
                f"{locate(file, problem)}: {problem.message}",
                label=f"{problem.severity}: ",
                style=style,
                console=console,
            )
        console.print()
    questions = [question for file in files for question in file.questions]
    severities = [problem.severity for file in files for problem in file.problems]
    scorable = sum(not question.unscorable for question in questions)
    proven = sum(question.proof is not None for question in questions)
    say(
        f"{count(len(questions), 'question')}: {scorable:,} scorable, {proven:,} with a proof. "
        f"{count(severities.count('error'), 'error')}, {count(severities.count('warning'), 'warning')}.",
        console=console,
    )
