"""Draws what `score` finds as it is found, so that memory does not grow with the file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from tempfile import SpooledTemporaryFile

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.cli.output import print_error
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.reports.screen import plain, print_heading, print_line, print_section
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import NOTHING, Fact, percent
from mcp_qa_eval.transcripts.formats import BadLine
from mcp_qa_eval.transcripts.scoring import ScoredTranscript, Scoring, Totals

_MOST_TASKS = 200
_SPOOL_BYTES = 2**20


def scoring_json(scoring: Scoring, ks: Sequence[int]) -> Iterator[str]:
    totals = scoring.totals
    with SpooledTemporaryFile(_SPOOL_BYTES, "w+", encoding="utf-8") as bad_lines:

        def transcripts() -> Iterator[str]:
            for item in scoring.items:
                if isinstance(item, BadLine):
                    _complain(scoring, item)
                    bad_lines.write(_json(item) + "\n")
                else:
                    yield _json(item)

        yield f'{{"format": 1, "file": {json.dumps(scoring.name)}'
        yield from _array("transcripts", transcripts())
        bad_lines.seek(0)
        yield from _array("bad_lines", (line.rstrip() for line in bad_lines))
    yield from _array("tasks", map(_json, totals.tasks(ks)))
    yield from _array("means", map(_json, totals.means(ks)))
    counts = {
        "transcripts": totals.transcripts,
        "with_violations": totals.with_violations,
        "bad_lines": totals.bad_lines,
        "by_rule": totals.by_rule,
    }
    yield f',\n"totals": {json.dumps(counts)}}}\n'


def _json(item: Frozen) -> str:
    return json.dumps(item.model_dump())


def _array(key: str, items: Iterable[str]) -> Iterator[str]:
    yield f',\n"{key}": ['
    for position, item in enumerate(items):
        yield f"{',' if position else ''}\n  {item}"
    yield "]"


def _complain(scoring: Scoring, bad: BadLine) -> None:
    print_error(f"{scoring.name}:{bad.line}: {bad.message}")


def print_scoring(scoring: Scoring, ks: Sequence[int], console: Console) -> None:
    totals = scoring.totals
    print_heading(console, scoring.name)
    for item in scoring.items:
        if isinstance(item, BadLine):
            _complain(scoring, item)
        elif item.violations:
            print_line(console, _violations(item))
    if totals.transcripts:
        rows = [(rule, f"{number:,}") for rule, number in totals.by_rule.items()]
        print_section(console, Section("Totals by rule", ("Rule", "Violations"), rows))
        print_section(console, _tasks(totals, ks))
    console.print()
    print_heading(console, _conclusion(totals))


def _violations(transcript: ScoredTranscript) -> Text:
    text = plain(f"  line {transcript.line}: {shorten(transcript.session_id, 120)}")
    for found in transcript.violations:
        text.append(f"\n    step {found.step}  ").append(found.rule, "red")
        text.append_text(plain(f"  {shorten(found.reason, 300)}"))
    return text


def _tasks(totals: Totals, ks: Sequence[int]) -> Section:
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


def _conclusion(totals: Totals) -> str:
    scored = count(totals.transcripts, "transcript")
    found = f"No violation in {scored}."
    if totals.with_violations:
        found = (
            f"{count(sum(totals.by_rule.values()), 'violation')} in {totals.with_violations:,} of {scored}."
        )
    if totals.bad_lines:
        return f"INCOMPLETE: {count(totals.bad_lines, 'line')} could not be read. {found}"
    return f"{'FAIL' if totals.with_violations else 'PASS'}: {found}"
