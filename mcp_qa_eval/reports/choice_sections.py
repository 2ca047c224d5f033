"""Tool choice, in the words and tables that every report uses."""

from collections.abc import Iterator

from mcp_qa_eval.analysis import Summary
from mcp_qa_eval.analysis.tool_choice import ToolChoice
from mcp_qa_eval.core.text import count
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import Fact, rate

MOST_CONFUSIONS = 5
WIDEST_MATRIX = 8


def choice_title(summary: Summary, choice: ToolChoice) -> str:
    return "Tool choice" + f": {choice.variant}" * (len(summary.variants) > 1)


def choice_sections(summary: Summary) -> Iterator[Section]:
    for choice in summary.tool_choice:
        yield accuracy_section(choice, choice_title(summary, choice))
        yield _matrix(choice)


def accuracy_section(choice: ToolChoice, title: str) -> Section:
    split = (
        {"not held out": choice.tuning, "held out": choice.held_out} if choice.held_out.chose.total else {}
    )
    groups = choice.by_kind | split | {"all": choice.overall}
    rows = [(name, rate(each.chose), rate(each.passed)) for name, each in groups.items() if each.chose.total]
    return Section(title, ("Intents", "Chose right", "Passed"), rows, list(_conduct(choice)))


def _conduct(choice: ToolChoice) -> Iterator[Fact]:
    if choice.arguments.total:
        yield Fact("Args", f"{rate(choice.arguments)} of the right choices had the labelled arguments")
    trials = f", in {rate(choice.needless_trials)} of the trials" * bool(choice.needless_calls)
    yield Fact("Needless", count(choice.needless_calls, "call") + trials)
    if choice.recovery.total:
        yield Fact("Recovery", f"{rate(choice.recovery)} of the trials with a rejected call got past it")


def confusions(choice: ToolChoice) -> Iterator[Fact]:
    for expected, chosen, trials in choice.confused[:MOST_CONFUSIONS]:
        yield Fact("Confused", f"{expected} was right, {chosen} was chosen: {count(trials, 'trial')}")
    if more := len(choice.confused[MOST_CONFUSIONS:]):
        yield Fact("Also", count(more, "more pair"))


def _matrix(choice: ToolChoice) -> Section:
    drawn = len(choice.options) <= WIDEST_MATRIX
    rows = [
        (
            f"{number}: " * drawn + each.option,
            *(str(trials or ".") for trials in row if drawn),
            rate(each.precision),
            rate(each.recall),
        )
        for number, (each, row) in enumerate(zip(choice.options, choice.matrix, strict=True), 1)
    ]
    numbers = [str(number) for number in range(1, len(rows) + 1) if drawn]
    title = "What was right (rows) and what was chosen (columns)" if drawn else "Precision and recall"
    return Section(title, ("Option", *numbers, "Precision", "Recall"), rows, list(confusions(choice)))
