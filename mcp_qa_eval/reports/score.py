"""Draws what `score` finds as it is found, so that memory does not grow with the file."""

from collections.abc import Sequence
from itertools import islice

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.screen import plain, print_heading, print_line, print_section
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import NOTHING, Fact, percent
from mcp_qa_eval.results.score import ScoredTranscript, ScoreResult, ScoreTotals

_MOST_TASKS = 200


def print_score(scoring: ScoreResult, console: Console) -> None:
    totals = scoring.totals
    print_heading(console, scoring.file)
    for item in scoring.transcripts:
        if item.violations:
            print_line(console, _violations(item))
    if totals.transcripts:
        rows = [(rule, f"{number:,}") for rule, number in totals.by_rule.items()]
        print_section(console, Section("Totals by rule", ("Rule", "Violations"), rows))
        print_section(console, _tasks(totals, scoring.ks))
    console.print()
    print_heading(console, _conclusion(totals))


def _violations(transcript: ScoredTranscript) -> Text:
    text = plain(f"  line {transcript.line}: {shorten(transcript.session_id, 120)}")
    for found in transcript.violations:
        text.append(f"\n    step {found.step}  ").append(found.rule, "red")
        text.append_text(plain(f"  {shorten(found.reason, 300)}"))
    return text


def _tasks(totals: ScoreTotals, ks: Sequence[int]) -> Section:
    title = "pass@k by task"
    if not totals.task_count:
        return Section(title, facts=[Fact("None", "No transcript has both a task and an outcome.")])
    means = {mean.k: mean for mean in totals.means(ks)}
    shown = ks or list(means)
    rows = [
        (task.task_id, f"{task.passed:,}/{task.attempts:,}", *(percent(task.pass_at_k.get(k)) for k in shown))
        for task in islice(totals.tasks(ks), _MOST_TASKS)
    ]
    facts = []
    if more := totals.task_count - len(rows):
        facts.append(Fact("Also", f"{count(more, 'more task')}, which --json lists."))
    if totals.task_count > 1:
        mean_cells = (percent(means[k].pass_at_k if k in means else None) for k in shown)
        rows.append((f"Mean of {totals.task_count:,} tasks", "", *mean_cells))
    if any(k not in means or means[k].tasks < totals.task_count for k in shown):
        facts.append(Fact("Note", f"A task with fewer than k attempts shows {NOTHING}, and is in no mean."))
    return Section(title, ("Task", "Passed", *(f"pass@{k}" for k in shown)), rows, facts)


def _conclusion(totals: ScoreTotals) -> str:
    scored = count(totals.transcripts, "transcript")
    found = f"No violation in {scored}."
    if totals.with_violations:
        found = (
            f"{count(sum(totals.by_rule.values()), 'violation')} in {totals.with_violations:,} of {scored}."
        )
    if totals.bad_lines:
        return f"INCOMPLETE: {count(totals.bad_lines, 'line')} could not be read. {found}"
    return f"{'FAIL' if totals.with_violations else 'PASS'}: {found}"
