"""A run or a comparison, for a terminal or a CI log. The verdict comes last, by the prompt."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from mcp_qa_eval.analysis import Comparison, Summary
from mcp_qa_eval.analysis.results import QuestionResult, VariantResult
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.reports.choice_sections import choice_sections
from mcp_qa_eval.reports.comparison_sections import (
    comparison_sections,
    conclusion,
    evidence,
    sides,
    variant_section,
)
from mcp_qa_eval.reports.screen import (
    LABEL_WIDTH,
    STYLES,
    plain,
    print_facts,
    print_hanging,
    print_heading,
    print_section,
)
from mcp_qa_eval.reports.sections import headline, most_telling, run_sections
from mcp_qa_eval.reports.wording import (
    NOTHING,
    Fact,
    effort,
    findings,
    fraction,
    shown_answer,
    shown_expected,
    subject,
)

MOST_ROWS = 40
FEWEST_ROWS = 10
MOST_EXPLAINED = 15

_MARKS = {"pass": "pass", "fail": "FAIL", "error": "ERROR", "stale": "STALE", "unscorable": "skip"}
_COLUMNS = ("", "Question", "Expected", "Got", "Calls", "Time", "Tokens")
_QUESTION, _EXPECTED, _GOT = 1, 2, 3


def print_summary(summary: Summary, console: Console) -> None:
    print_heading(console, subject(summary))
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
    print_facts(console, [*headline(summary), Fact("Target", summary.target)], width=width)
    # Unwrapped, so that it can be copied.
    console.print(
        Text().append("Log".ljust(width + 1), "dim") + plain(str(summary.run.path).replace("\n", "\\n")),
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
    shown, left_out = most_telling(questions, MOST_ROWS if fits else max(explained, FEWEST_ROWS))
    if not shown:
        return
    repeated = any(question.planned > 1 for question in shown)
    names = (*_COLUMNS[: _GOT + 1], *["Passed"] * repeated, *_COLUMNS[_GOT + 1 :])
    rows = [_cells(question, repeated) for question in shown]
    if result.variant.model is None:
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
            print_facts(console, facts, indent=widths[0] + 2)
    if left_out:
        print_hanging(console, Text(" " * (widths[0] + 2)), plain(left_out, "dim"))


def _fixes_once(result: QuestionResult, first_given: dict[str, str]) -> Iterator[Fact]:
    for fact in findings(result):
        if fact.label == "Fix" and first_given.setdefault(fact.text, result.label) != result.label:
            yield Fact("Fix", f"As for question {first_given[fact.text]}.")
        else:
            yield fact


def _cells(result: QuestionResult, repeated: bool) -> list[str]:
    question = result.question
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
    if result.status in ("fail", "stale"):
        if cell_len(cells[_QUESTION]) > widths[_QUESTION]:
            facts.append(Fact("Question", result.question.prompt))
        if any(cell_len(cells[answer]) > widths[answer] for answer in (_EXPECTED, _GOT)):
            facts += [Fact("Expected", cells[_EXPECTED]), Fact("Got", cells[_GOT])]
    return facts
