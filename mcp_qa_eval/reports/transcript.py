"""Every trial of one question, step by step."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.analysis import Summary
from mcp_qa_eval.analysis.results import QuestionResult
from mcp_qa_eval.analysis.trial_result import TrialResult
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.core.tools import Exchange
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.reports.screen import LABEL_WIDTH, STYLES, plain, print_facts, print_hanging, print_heading
from mcp_qa_eval.reports.wording import (
    Fact,
    call_text,
    check_fact,
    duration,
    findings,
    spending,
    trial_findings,
)

LONGEST_RESULT = 4000


def print_transcript(summary: Summary, question_id: str, console: Console) -> None:
    """An id that several files use shows them all; `FILE:ID` picks one."""
    found = [
        q for q in summary.questions if question_id in (q.question.id, f"{q.question.file}:{q.question.id}")
    ]
    if not found:
        labels = [question.label for question in summary.questions]
        hint = did_you_mean(question_id, labels) or f" It has: {shorten(', '.join(labels), 200) or 'none'}."
        raise SetupError(f"{summary.run.path} has no question {question_id}.{hint}")
    for result in found:
        _print_question(summary, result, console)
    print_facts(console, (Fact("Note", note) for note in summary.notes))


def _print_question(summary: Summary, result: QuestionResult, console: Console) -> None:
    question = result.question
    print_heading(console, f"Question {question.id} of {question.file}, on {summary.target}: {result.status}")
    _print_whole(console, Fact("Question", question.prompt))
    if question.expected is not None:
        _print_whole(console, Fact("Expected", question.expected))
    if result.stale or result.missing or not result.trials:
        print_facts(console, findings(result))
    for trial in result.trials:
        if graded := summary.run.trial(trial.key):
            variant = summary.variants[trial.key.variant].variant
            name = variant.name if len(summary.variants) > 1 else variant.model or "no model"
            console.print()
            title = plain(f"Trial {trial.key.repeat + 1}, {shorten(name)}: ", "bold")
            print_hanging(console, Text(), title.append(trial.outcome, STYLES[trial.outcome]))
            for fact in (*_steps(graded.trial), *_grading(trial)):
                _print_whole(console, fact, highlight=question.expected if fact.label == "Result" else None)
    console.print()


def _print_whole(console: Console, fact: Fact, highlight: str | None = None) -> None:
    text = plain(fact.text.strip("\n"))
    # One or two characters turn up everywhere by chance.
    if highlight and len(highlight) > 2:
        text.highlight_words([highlight], "reverse")
    print_hanging(console, Text().append(fact.label.ljust(LABEL_WIDTH + 1), "dim"), text)


def _steps(trial: Trial) -> Iterator[Fact]:
    for step in trial.steps:
        if step.text.strip():
            yield Fact("Reply", step.text)
        for exchange in step.exchanges:
            yield Fact("Call", f"{call_text(exchange.call)} ({duration(exchange.seconds)})")
            yield from _result(exchange)
    if trial.ending != "finished":
        yield Fact("Ended", f"{trial.ending.replace('_', ' ')}. {trial.detail}")


def _result(exchange: Exchange) -> Iterator[Fact]:
    result = exchange.result
    label = "Refused" if result.refused else "Rejected" if result.is_error else "Result"
    yield Fact(label, result.text[:LONGEST_RESULT])
    if more := len(result.text[LONGEST_RESULT:]):
        yield Fact("", f"[{count(more, 'more character')}, which the model saw, are in the log]")
    if result.cut_characters:
        yield Fact("", f"[{count(result.cut_characters, 'character')} cut before the model saw the result]")
    if result.images:
        yield Fact("", f"[{count(len(result.images), 'image')}]")


def _grading(trial: TrialResult) -> Iterator[Fact]:
    if trial.answer is not None:
        yield Fact("Answer", trial.answer)
    for check in trial.checks:
        yield check_fact(check)
    if trial.outcome != "pass":
        yield from (fact for fact in trial_findings(trial) if fact.label not in ("Attack", "Check"))
    yield from spending(trial)
