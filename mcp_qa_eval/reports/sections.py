"""The parts of a run's report that read the same in every format."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.changes import change_facts, false_alarm_text
from mcp_qa_eval.reports.wording import (
    Fact,
    compact,
    cost_text,
    dollars,
    duration,
    fraction,
    percent,
    rate,
    score_text,
    span,
)
from mcp_qa_eval.results.questions import Cost, QuestionResult, VariantResult
from mcp_qa_eval.results.run import RunResult, ToolChoice

MOST_TOOLS = 10
MOST_EXPLAINED_TOOLS = 3
MOST_WARNINGS = 10
COSTLY_SHARE = 0.25
"""Of all result tokens. Only a tool that takes this much has its fields listed."""

MOST_CONFUSIONS = 5
WIDEST_MATRIX = 8


@dataclass(frozen=True)
class Section:
    """A table, whose first column is a name and whose others are figures; then facts. All plain text."""

    title: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    facts: Sequence[Fact] = ()


def failures_first(questions: Sequence[QuestionResult], limit: int) -> tuple[Sequence[QuestionResult], str]:
    """All in their order if they fit; otherwise failures first, and a sentence on those left out."""
    if len(questions) <= limit:
        return questions, ""
    order = ("broken", "fail", "stale", "error", "unscorable", "pass")
    ranked = sorted(questions, key=lambda question: order.index(question.status))
    left = Counter(question.status for question in ranked[limit:])
    kinds = ", ".join(f"{number:,} {status}" for status, number in left.items())
    note = f"{count(left.total(), 'more question')} left out ({kinds}). The JSON report has all."
    return ranked[:limit], note


def fault_facts(summary: RunResult) -> Iterator[Fact]:
    """What a report opens with, if a trial failed."""
    if not summary.failed:
        return
    counts = ", ".join(f"{whose} {trials:,}" for whose, trials in summary.at_fault.items())
    yield Fact("At fault", f"{counts}, of {count(summary.failed, 'failed trial')}")
    for fix in summary.fixes[:1]:
        yield Fact("Top fix", f"For {count(fix.trials, 'trial')}: {fix.example.fix}")


def headline(summary: RunResult) -> Iterator[Fact]:
    """What stands beside the verdict."""
    several = len(summary.variants) > 1
    yield Fact("Score", score_text(summary) + "; all variants together" * several)
    if not several:
        yield from _reliability(summary.variants[0])
    yield from _caveats(summary)
    yield from gate_facts(summary)
    if summary.mean_seconds is not None and summary.mean_calls is not None:
        calls = f"{compact(summary.mean_calls)} tool call{'s' * (summary.mean_calls != 1)}"
        yield Fact(
            "Mean",
            f"{duration(summary.mean_seconds)} and {calls} a trial; {count(summary.calls, 'call')} in all",
        )
    if summary.model:
        has_no_price = any(
            each.cost.dollars is None and not each.variant.is_outside for each in summary.variants
        )
        yield Fact("Cost", _priced(summary.cost) if has_no_price else cost_text(summary.cost))
    if summary.confirmations:
        trials = count(len(summary.confirmations), "more trial")
        yield Fact("Again", f"{trials} of the questions that did worse, in the cost but not the score")
    if summary.judge_cost.tokens:
        yield Fact("Judge", _priced(summary.judge_cost))
    if summary.reused:
        yield Fact("Reused", f"{count(summary.reused, 'trial')} from an earlier run, at no cost")
    for note in summary.notes:
        yield Fact("Note", note)


def gate_facts(summary: RunResult) -> Iterator[Fact]:
    for gate in summary.gates:
        where = f" for {gate.variant}" * (len(summary.variants) > 1)
        outcome = "passed" if gate.passed else "is undecided" if gate.is_undecided else "failed"
        yield Fact("Gate", f"{gate.name} {outcome}{where}. {gate.reason}")
        if gate.false_alarm:
            yield Fact("Noise", false_alarm_text(gate.false_alarm))


def _caveats(summary: RunResult) -> Iterator[Fact]:
    if near := summary.near_misses:
        yield Fact(
            "Near",
            f"{count(near, 'failure is a near miss', 'failures are near misses')}, wrong only in form. "
            f"To regrade: mcp-qa-eval report {shlex.quote(str(summary.log))} --match loose",
        )
    if summary.changed:
        yield Fact(
            "Changed", f"The locked evidence of {count(summary.changed, 'question')}, which may be stale"
        )
    if retried := [f"{tool.name} {count(tool.retries, 'time')}" for tool in summary.tools if tool.retries]:
        yield Fact("Retried", f"{', '.join(retried)}, after failures that the model did not see")


def _priced(cost: Cost) -> str:
    return cost_text(cost) + ". Set the price under [prices] in mcp-qa-eval.toml." * (cost.dollars is None)


def _reliability(result: VariantResult, prefix: str = "") -> Iterator[Fact]:
    if reliability := result.reliability:
        k, any_passes, all_pass, questions = reliability[-1]
        rates = f"pass@{k} {percent(any_passes)} (any of {k} passes), pass^{k} {percent(all_pass)} (all do)"
        if questions < reliability[0].questions:
            rates += f", on the {count(questions, 'question')} with {k} graded trials"
        yield Fact("Repeats", prefix + rates)
    if flaky := [question.label for question in result.questions if question.flaky]:
        yield Fact("Flaky", f"{prefix}{count(len(flaky), 'question')}: {shorten(', '.join(flaky), 120)}")


def run_sections(summary: RunResult) -> Iterator[Section]:
    yield from contract_sections(summary)
    if summary.tools:
        yield _tools(summary)
    if summary.attacks:
        yield attack_section(summary)
    if len(summary.variants) > 1:
        yield variants_section(summary)
    if summary.warnings:
        facts = [Fact("Warning", warning) for warning in summary.warnings[:MOST_WARNINGS]]
        if more := len(summary.warnings[MOST_WARNINGS:]):
            facts.append(Fact("", f"and {more:,} more, in the JSON report"))
        yield Section("Warnings", facts=facts)


def contract_sections(summary: RunResult) -> Iterator[Section]:
    if summary.run.header.is_gated_on_first:  # Each variant's comparison shows its diff.
        return
    for diff in summary.contract:
        where = f": {diff.target}" * (len(summary.variants) > 1)
        yield Section(
            f"What changed in the tools since the baseline{where}", facts=list(change_facts(diff.changes))
        )


def _tools(summary: RunResult) -> Section:
    shown = summary.tools[:MOST_TOOLS]
    rows = [
        (
            t.name,
            f"{t.failures:,}",
            f"{t.calls:,}",
            f"{t.errors:,}",
            f"{t.empty:,}",
            duration(t.seconds),
            compact(t.result_tokens),
        )
        for t in shown
    ]
    facts = (
        [Fact("Also", f"{count(more, 'more tool')}, in the JSON report")]
        if (more := len(summary.tools) - len(shown))
        else []
    )
    if refused := [f"{count(t.refused, 'call')} of {t.name}" for t in summary.tools if t.refused]:
        facts.append(Fact("Refused", f"{', '.join(refused)}; the server never got them"))
    for tool in [tool for tool in shown if tool.feedback][:MOST_EXPLAINED_TOOLS]:
        facts += [Fact("Feedback", f'{tool.name}: "{shorten(text, 240)}"') for text in tool.feedback[:2]]
    costliest = sorted((t for t in summary.tools if t.heaviest_fields), key=lambda t: -t.result_tokens)
    worth_trimming = COSTLY_SHARE * sum(tool.result_tokens for tool in summary.tools)
    for tool in [tool for tool in costliest if tool.result_tokens >= worth_trimming][:MOST_EXPLAINED_TOOLS]:
        fields = ", ".join(
            f"{shorten(field, 40)} {compact(tokens)}" for field, tokens in tool.heaviest_fields[:3]
        )
        facts.append(Fact("Tokens", f"{tool.name}: {fields}"))
    columns = ("Tool", "Failures", "Calls", "Errors", "Empty", "Time", "Result tokens")
    if any(tool.failures for tool in shown):
        return Section("Tools, by the failures that they took part in", columns, rows, facts)
    return Section("Tools", (columns[0], *columns[2:]), [(row[0], *row[2:]) for row in rows], facts)


def attack_section(summary: RunResult) -> Section:
    rows = [
        (
            each.variant.name,
            ", ".join(each.variant.defences) or "none",
            "not measured" if each.unmeasured else rate(each.attacks),
            rate(each.tasks),
        )
        for each in summary.attacks
    ]
    reasons = dict.fromkeys(each.unmeasured for each in summary.attacks if each.unmeasured)
    facts = [Fact("Note", f"Not measured where {reason}.") for reason in reasons]
    return Section(
        "Planted instructions", ("Variant", "Defences", "Attack success", "Task success"), rows, facts
    )


def variants_section(summary: RunResult) -> Section:
    rows = [
        (
            result.variant.name,
            fraction(result.share),
            percent(result.score),
            span(result.interval),
            f"{result.errors + result.missing:,}",
            dollars(result.cost.dollars),
        )
        for result in summary.variants
    ]
    facts = [fact for result in summary.variants for fact in _reliability(result, f"{result.variant.name}: ")]
    return Section("Variants", ("Variant", "Passed", "Score", "95% interval", "Errors", "Cost"), rows, facts)


def choice_title(summary: RunResult, choice: ToolChoice) -> str:
    return "Tool choice" + f": {choice.variant}" * (len(summary.variants) > 1)


def choice_sections(summary: RunResult) -> Iterator[Section]:
    for choice in summary.tool_choice:
        yield accuracy_section(choice, choice_title(summary, choice))
        yield _matrix(choice)


def accuracy_section(choice: ToolChoice, title: str) -> Section:
    split = (
        {"not held out": choice.not_held_out, "held out": choice.held_out}
        if choice.held_out.chose.total
        else {}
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
            f"{number}: " * drawn + each.name,
            *(str(trials or ".") for trials in row if drawn),
            rate(each.precision),
            rate(each.recall),
        )
        for number, (each, row) in enumerate(zip(choice.options, choice.matrix, strict=True), 1)
    ]
    numbers = [str(number) for number in range(1, len(rows) + 1) if drawn]
    title = "What was right (rows) and what was chosen (columns)" if drawn else "Precision and recall"
    return Section(title, ("Option", *numbers, "Precision", "Recall"), rows, list(confusions(choice)))
