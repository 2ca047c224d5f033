"""A run, a question's transcripts, a comparison or a gate's checklist, for a terminal or a CI log."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.core.tools import Exchange, call_text
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.reports.changes import regressions
from mcp_qa_eval.reports.comparison import comparison_sections, conclusion, evidence, sides, variant_section
from mcp_qa_eval.reports.screen import (
    LABEL_WIDTH,
    STYLES,
    plain,
    print_facts,
    print_hanging,
    print_heading,
    print_line,
    print_section,
    print_side_by_side,
)
from mcp_qa_eval.reports.sections import choice_sections, failures_first, fault_facts, headline, run_sections
from mcp_qa_eval.reports.wording import (
    MADE,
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
    trial_findings,
    trial_name,
)
from mcp_qa_eval.results.comparison import Comparison
from mcp_qa_eval.results.gate import Checklist
from mcp_qa_eval.results.questions import QuestionResult, TrialResult, VariantResult
from mcp_qa_eval.results.run import RunResult

MOST_ROWS = 40
FEWEST_ROWS = 10
MOST_EXPLAINED = 15

_MARKS = {
    "pass": "pass",
    "fail": "FAIL",
    "error": "ERROR",
    "stale": "STALE",
    "broken": "BROKEN",
    "unscorable": "skip",
}
_COLUMNS = ("", "Question", "Expected", "Got", "Calls", "Time", "Tokens")
_QUESTION, _EXPECTED, _GOT = 1, 2, 3

_LAYER_MARGIN = " " * 17


LONGEST_RESULT = 4000


def print_run(summary: RunResult, console: Console) -> None:
    if summary.run.stopped and summary.verdict == "incomplete" and not summary.trials:
        return  # There is only the outage to tell, and that goes to stderr.
    print_heading(console, subject(summary))
    print_facts(console, fault_facts(summary))
    for result in summary.variants:
        console.print()
        if len(summary.variants) > 1:
            print_heading(console, result.variant.name)
        _print_questions(console, result, variants=len(summary.variants))
    for section in (
        *choice_sections(summary),
        *run_sections(summary),
        *map(variant_section, summary.comparisons),
    ):
        print_section(console, section)
    console.print()
    width = max(LABEL_WIDTH, len(summary.verdict))
    verdict = Text().append(summary.verdict.upper().ljust(width + 1), f"bold {STYLES[summary.verdict]}")
    print_hanging(console, verdict, plain(summary.reason, "bold"))
    # The rows above have told of the broken and the stale.
    news = [fact for fact in regressions(summary) if fact.label not in ("Broken", "Stale")]
    print_facts(console, [*news, *headline(summary), Fact("Target", summary.target)], width=width)
    # Unwrapped, so that it can be copied.
    console.print(
        Text().append("Log".ljust(width + 1), "dim") + plain(str(summary.log).replace("\n", "\\n")),
        soft_wrap=True,
    )


def print_comparison(comparison: Comparison, console: Console) -> None:
    print_facts(console, sides(comparison))
    for section in comparison_sections(comparison):
        print_section(console, section)
    console.print()
    print_heading(console, conclusion(comparison))
    print_facts(console, evidence(comparison))


def _print_questions(console: Console, result: VariantResult, *, variants: int) -> None:
    questions = result.questions
    troubled = sum(question.status != "pass" for question in questions)
    explained = min(troubled, max(FEWEST_ROWS, MOST_EXPLAINED // variants))
    fits = len(questions) <= MOST_ROWS and explained == troubled
    shown, left_out = failures_first(questions, MOST_ROWS if fits else max(explained, FEWEST_ROWS))
    if not shown:
        return
    repeated = any(question.planned > 1 for question in shown)
    names = (*_COLUMNS[: _GOT + 1], *["Passed"] * repeated, *_COLUMNS[_GOT + 1 :])
    rows = [_cells(question, repeated) for question in shown]
    if not result.variant.uses_model:
        names, rows = names[:-1], [row[:-1] for row in rows]
    widths = _widths([names, *rows], console.width)
    console.print(_line(names, widths, "dim"), soft_wrap=True)
    first_given: dict[str, str] = {}
    for question, cells in zip(shown, rows, strict=True):
        line = _line(cells, widths)
        line.stylize(STYLES[question.status], 0, widths[0])
        console.print(line, soft_wrap=True)
        if question.status != "pass":
            facts = [*_cut_off(question, cells, widths), *_fixes_once(question, first_given)]
            _print_findings(console, facts, indent=widths[0] + 2)
    if left_out:
        print_hanging(console, Text(" " * (widths[0] + 2)), plain(left_out, "dim"))


def _print_findings(console: Console, facts: Sequence[Fact], *, indent: int) -> None:
    remaining = iter(facts)
    for fact in remaining:
        if fact.label == MADE:
            print_side_by_side(console, fact, next(remaining), indent=indent)
        else:
            print_facts(console, [fact], indent=indent)


def _fixes_once(result: QuestionResult, first_given: dict[str, str]) -> Iterator[Fact]:
    for fact in findings(result):
        is_shared = fact.label in ("Fix", "Feedback")
        if is_shared and first_given.setdefault(fact.text, result.label) != result.label:
            yield Fact(fact.label, f"As for question {first_given[fact.text]}.")
        else:
            yield fact


def _cells(result: QuestionResult, repeated: bool) -> list[str]:
    question = result.case
    passed = fraction(result.share) if result.share.total else NOTHING
    cells = (
        _MARKS[result.status],
        f"{result.label}{':' if question.named else '.'} {question.prompt}",
        shown_expected(question),
        shown_answer(result),
        *[passed] * repeated,
        *effort(result),
    )
    return [shorten(plain(cell).plain, 200) for cell in cells]


def _widths(rows: Sequence[Sequence[str]], available: int) -> list[int]:
    """Figures get what they need. Of the rest, each answer gets up to a quarter."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    room = available - sum(widths) + sum(widths[_QUESTION : _GOT + 1]) - 2 * (len(widths) - 1)
    for answer in (_EXPECTED, _GOT):
        widths[answer] = min(widths[answer], max(8, room // 4))
    widths[_QUESTION] = min(widths[_QUESTION], max(8, room - widths[_EXPECTED] - widths[_GOT]))
    return widths


def _line(cells: Sequence[str], widths: Sequence[int], style: str = "") -> Text:
    texts = [Text(cell) for cell in cells]
    for position, (text, width) in enumerate(zip(texts, widths, strict=True)):
        text.truncate(width, overflow="ellipsis")
        text.align("right" if position > _GOT else "left", width)
    return Text("  ", style=style).join(texts)


def _cut_off(result: QuestionResult, cells: Sequence[str], widths: Sequence[int]) -> list[Fact]:
    """In full, what the row had no room for."""
    facts = []
    if result.status in ("fail", "stale", "broken"):
        if cell_len(cells[_QUESTION]) > widths[_QUESTION]:
            facts.append(Fact("Question", result.question))
        if any(cell_len(cells[answer]) > widths[answer] for answer in (_EXPECTED, _GOT)):
            facts += [Fact("Expected", cells[_EXPECTED]), Fact("Got", cells[_GOT])]
    return facts


def print_transcript(summary: RunResult, question_id: str, console: Console) -> None:
    """An id that several files use shows them all; `FILE:ID` picks one."""
    found = [q for q in summary.questions if question_id in (q.id, f"{q.file}:{q.id}")]
    if not found:
        labels = [question.label for question in summary.questions]
        hint = did_you_mean(question_id, labels) or f" It has: {shorten(', '.join(labels), 200) or 'none'}."
        raise SetupError(f"{summary.log} has no question {question_id}.{hint}")
    for result in found:
        _print_question(summary, result, console)
    print_facts(console, (Fact("Note", note) for note in summary.notes))


def _print_question(summary: RunResult, result: QuestionResult, console: Console) -> None:
    question = result.case
    print_heading(console, f"Question {question.id} of {question.file}, on {summary.target}: {result.status}")
    _print_whole(console, Fact("Question", question.prompt))
    if question.expected is not None:
        _print_whole(console, Fact("Expected", question.expected))
    if result.refuted or result.missing or not result.trials:
        print_facts(console, findings(result))
    for trial in result.trials + result.confirmations:
        if graded := summary.run.trial(trial.key):
            variant = summary.variants[trial.key.variant].variant
            name = variant.name if len(summary.variants) > 1 else variant.answerer
            console.print()
            title = plain(f"{trial_name(trial)}, {shorten(name)}: ", "bold")
            print_hanging(console, Text(), title.append(trial.outcome, STYLES[trial.outcome]))
            for fact in (*asked_otherwise(trial, result), *_steps(graded.trial), *_grading(trial)):
                _print_whole(console, fact, highlight=trial.case.expected if fact.label == "Result" else None)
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
            yield from _result_facts(exchange)
    if trial.ending != "finished":
        yield Fact("Ended", f"{trial.ending.replace('_', ' ')}. {trial.detail}")


def _result_facts(exchange: Exchange) -> Iterator[Fact]:
    result = exchange.result
    label = "Refused" if result.refused else "Rejected" if result.failed else "Result"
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


def print_checklist(checklist: Checklist, console: Console) -> None:
    for layer in (layer for layer in checklist.layers if layer.configured):
        label = Text().append(f"{layer.status:<9}", STYLES[layer.status]).append(f"{layer.name:<8}")
        print_hanging(console, label, plain(layer.summary, "dim" if layer.status == "skipped" else ""))
        for detail in layer_details(layer):
            print_hanging(console, Text(f"{_LAYER_MARGIN}- "), plain(detail))
        if layer.look:
            print_line(
                console, Text(_LAYER_MARGIN).append("See: ", "cyan") + plain(shorten(layer.look, 2000))
            )
    if checklist.unconfigured:
        print_hanging(console, Text(), plain(f"Not configured: {', '.join(checklist.unconfigured)}.", "dim"))
    console.print()
    verdict = Text().append(checklist.verdict.upper().ljust(8) + " ", f"bold {STYLES[checklist.verdict]}")
    print_hanging(console, verdict, plain(checklist.reason))
