"""Markdown for a pull request: the verdict first, and the detail folded away."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mcp_qa_eval.core.text import count, printable, shorten
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.reports.changes import regressions
from mcp_qa_eval.reports.comparison import comparison_sections, conclusion, evidence, sides, variant_section
from mcp_qa_eval.reports.sections import (
    Section,
    choice_sections,
    failures_first,
    fault_facts,
    headline,
    run_sections,
)
from mcp_qa_eval.reports.wording import (
    NOTHING,
    Fact,
    asked_otherwise,
    check_fact,
    duration,
    effort,
    findings,
    fraction,
    layer_details,
    shown_answer,
    shown_expected,
    spending,
    subject,
)
from mcp_qa_eval.results.comparison import Comparison
from mcp_qa_eval.results.gate import Checklist
from mcp_qa_eval.results.questions import QuestionResult, TrialResult, VariantResult
from mcp_qa_eval.results.run import RunResult

MOST_QUESTIONS = 500
MOST_TRIALS = 3
"""Of one question, and fewer where that would show more trials than `MOST_QUESTIONS`."""
LONGEST_TEXT = 4000

# GitHub links mentions, references, addresses and emoji codes even when they are escaped, but never in code.
_LINKED = re.compile(r"@|#\d|GH-\d|://|www\.|:[\w+-]+:", re.IGNORECASE)
# An underscore between letters is no emphasis, and tool names are full of them.
_SYNTAX = re.compile(r"[\\*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|\$(?=.*\$)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "&#96;"})


def escape(text: str, width: int = LONGEST_TEXT) -> str:
    """One line that shows as it was written, anywhere but at the start of a line."""
    words = printable(shorten(text, width)).split(" ")
    return " ".join(_code(word) if _LINKED.search(word) else _literal(word) for word in words)


def _lines(text: str) -> str:
    kept = text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"
    return "<br>".join(escape(line) for line in kept.splitlines() if line.strip())


def _literal(word: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", word).translate(_ENTITIES)


def _code(word: str) -> str:
    # What could end the span or its table cell, or open a tag, stays outside it.
    parts = re.split(r"([`|\\<>]+)", word)
    return "".join(_literal(part) if odd % 2 or not part else f"`{part}`" for odd, part in enumerate(parts))


def run_markdown(summary: RunResult) -> str:
    score, *rest = headline(summary)
    blocks = [
        f"## {summary.verdict.upper()}: {escape(subject(summary))}",
        escape(summary.reason),
        _facts(
            [
                *regressions(summary),
                *fault_facts(summary),
                Fact("Score (accuracy)", score.text),
                *rest,
                Fact("Log", str(summary.log)),
            ]
        ),
    ]
    limit = max(10, MOST_QUESTIONS // len(summary.variants))
    for result in summary.variants:
        blocks += _questions(summary, result, limit)
    for section in (
        *choice_sections(summary),
        *run_sections(summary),
        *map(variant_section, summary.comparisons),
    ):
        blocks += _section(section)
    return _document(blocks)


def comparison_markdown(comparison: Comparison) -> str:
    blocks = [f"## {conclusion(comparison)}", _facts([*sides(comparison), *evidence(comparison)])]
    for section in comparison_sections(comparison):
        blocks += _section(section)
    return _document(blocks)


def checklist_markdown(checklist: Checklist) -> str:
    lines = [f"## {checklist.verdict.upper()}: release gate", "", checklist.reason, ""]
    if news := [Fact(*each) for layer in checklist.layers for each in layer.news]:
        news.sort(key=lambda fact: fact.label not in ("Broken", "Stale", "Changed", "Lost", "Worse"))
        lines += [_facts(news), "", "### Layers", ""]
    for layer in (layer for layer in checklist.layers if layer.configured):
        tick = "x" if layer.status == "pass" else " "
        lines.append(f"- [{tick}] **{layer.name}: {layer.status}.** {escape(layer.summary)}")
        # The entity keeps a detail's first characters from being read as a list or a rule.
        lines += [f"  - &#8203;{escape(detail)}" for detail in layer_details(layer)]
        lines += [f"  - See: {escape(layer.look)}"] if layer.look else []
    if checklist.unconfigured:
        lines += ["", f"Not configured: {', '.join(checklist.unconfigured)}."]
    return "\n".join([*lines, ""])


def _document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _facts(facts: Iterable[Fact]) -> str:
    """A fact whose label is empty or indented belongs to the one before it."""
    return "\n".join(
        f"- **{label}:** {_lines(text)}"
        if label[:1].strip()
        else f"  - *{label.strip() or 'why'}:* {_lines(text)}"
        for label, text in facts
    )


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = ["---" if position < text_columns else "--:" for position in range(len(columns))]
    lines = [columns, rule, *([escape(cell, 100) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _section(section: Section) -> list[str]:
    table = _table(section.columns, section.rows) if section.rows else ""
    return [f"### {escape(section.title)}", table, _facts(section.facts)]


def _questions(summary: RunResult, result: VariantResult, limit: int) -> Iterator[str]:
    shown, left_out = failures_first(result.questions, limit)
    yield "### Questions" + f": {escape(result.variant.name)}" * (len(summary.variants) > 1)
    columns = ("Result", "Id", "Question", "Expected", "Got", "Passed", "Calls", "Time", "Tokens")
    yield _table(columns, map(_row, shown), text_columns=5)
    yield left_out
    troubled = [question for question in shown if question.status != "pass"]
    for question in troubled:
        yield f"#### {question.status.upper()}: {escape(question.label)}"
        yield _facts([Fact("Question", question.question), *findings(question)])
    if tried := [question for question in shown if question.trials]:
        yield "<details>\n<summary>Each question's answer, calls, summary and feedback</summary>"
        for question in tried:
            yield from _detail(summary, question, min(MOST_TRIALS, limit // len(tried)))
        yield "</details>"


def _row(result: QuestionResult) -> tuple[str, ...]:
    question = result.case
    near_miss = any(trial.near_miss for trial in result.trials)
    return (
        "pass" if result.status == "pass" else result.status.upper() + " (near miss)" * near_miss,
        result.label,
        question.prompt,
        shown_expected(question),
        shown_answer(result),
        fraction(result.share) if result.share.total else NOTHING,
        *effort(result),
    )


def _detail(summary: RunResult, result: QuestionResult, trials: int) -> Iterator[str]:
    question = result.case
    yield f"#### Question {escape(result.label)}"
    expected = [] if question.expected is None else [Fact("Expected", question.expected)]
    yield _facts([Fact("Question", question.prompt), *expected])
    shown = sorted(result.trials, key=lambda trial: trial.outcome == "pass")[:trials]
    for trial in sorted(shown, key=lambda trial: trial.key):
        if graded := summary.run.trial(trial.key):
            yield f"Trial {trial.repeat}: **{trial.outcome}**"
            yield _facts([*asked_otherwise(trial, result), *_trial(trial, graded.trial)])
    if more := len(result.trials) - len(shown):
        yield f"{count(more, 'more trial')} left out."


def _trial(result: TrialResult, trial: Trial) -> Iterator[Fact]:
    yield Fact("Answer", "(no answer)" if result.answer is None else result.answer)
    for check in result.checks:
        yield check_fact(check)
    yield from spending(result)
    times: dict[str, list[str]] = {}
    for exchange in trial.exchanges:
        times.setdefault(exchange.call.name, []).append(duration(exchange.seconds))
    calls = "; ".join(
        f"{tool}: {count(len(each), 'call')} ({', '.join(each)})" for tool, each in times.items()
    )
    yield Fact("Calls", calls or "none")
    if cut := sum(exchange.result.cut_characters for exchange in trial.exchanges):
        yield Fact("Cut", f"{count(cut, 'character')} of oversized results never reached the model")
    if trial.summary:
        yield Fact("Summary", trial.summary)
    if trial.feedback:
        yield Fact("Feedback", trial.feedback)
