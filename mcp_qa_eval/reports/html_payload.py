"""The data from which a page's script draws the grid and the transcripts. Each text is stored once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.run import Run
from mcp_qa_eval.core.spans import answer_spans, is_distinctive
from mcp_qa_eval.core.text import count, printable
from mcp_qa_eval.core.tools import Exchange
from mcp_qa_eval.core.trial import Trial, TrialKey
from mcp_qa_eval.reports import wording
from mcp_qa_eval.reports.wording import Fact
from mcp_qa_eval.results.comparison import Comparison, Pair
from mcp_qa_eval.results.questions import QuestionResult, TrialResult
from mcp_qa_eval.results.run import RunResult

LONGEST_RESULT = 20_000
AROUND_THE_ANSWER = 500
MOST_HIGHLIGHTS = 50

_REPLY_PART = re.compile(
    r"<(summary|feedback|doubt|response|think(?:ing)?)>((?:(?!<\1>).)*?)</\1>", re.I | re.S
)
_OF_A_PARTING = (wording.MADE, *wording.PATH_LABELS.values())


class _Column(NamedTuple):
    name: str
    run: Run
    variant: int


def run_payload(summary: RunResult) -> JsonObject:
    columns = [_Column(each.variant.name, summary.run, n) for n, each in enumerate(summary.variants)]
    by_position = [{q.position: q for q in each.questions} for each in summary.variants]
    packer = _Packer(columns)
    rows = []
    for question in summary.questions:
        sides = [found.get(question.position) for found in by_position]
        rates = {side.share.rate for side in sides if side and side.share.total}
        tags = ["lost"] * (question.label in summary.lost) + ["differs"] * (len(rates) > 1)
        rows.append(packer.row(question, sides, _status(question), tags))
    return packer.pack("Result", rows)


def comparison_payload(comparison: Comparison) -> JsonObject:
    packer = _Packer([_Column("First", comparison.first.run, 0), _Column("Second", comparison.second.run, 0)])
    rows = [packer.row(pair.second, pair, _change(pair), edits(pair)) for pair in comparison.pairs]
    return packer.pack("Change", rows)


def edits(pair: Pair) -> list[str]:
    """How the question itself changed between the runs, which may be all that is behind a flip."""
    old, new = pair.first.case.as_written, pair.second.case.as_written
    changed = {
        "answer changed": wording.shown_expected(old) != wording.shown_expected(new),
        "reworded": old.prompt.split() != new.prompt.split(),
    }
    return [name for name, applies in changed.items() if applies]


def _change(pair: Pair) -> str:
    return "worse" if pair.difference < 0 else "better" if pair.difference else "same"


def _status(result: QuestionResult) -> str:
    """A trial that was not run makes a question's status `error`, though nothing went wrong in it."""
    went_wrong = result.unverified or any(trial.outcome == "error" for trial in result.trials)
    return "missing" if result.status == "error" and not went_wrong else result.status


class _Packer:
    def __init__(self, columns: Sequence[_Column]) -> None:
        self._columns = columns
        self._texts: dict[str, int] = {}
        self._results: dict[tuple[str, int], tuple[int, list[tuple[int, int]]]] = {}
        self._repeats: list[defaultdict[int, list[int]]] = [defaultdict(list) for _ in columns]
        for repeats, column in zip(self._repeats, columns, strict=True):
            for key in column.run.header.plan():
                if key.variant == column.variant:
                    repeats[key.question].append(key.repeat)

    def pack(self, status_heading: str, rows: list[JsonObject]) -> JsonObject:
        return {
            "statusHeading": status_heading,
            "columns": [printable(column.name) for column in self._columns],
            "questions": rows,
            "texts": [printable(text) for text in self._texts],
        }

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def _facts(self, facts: Iterable[Fact]) -> list[tuple[str, int]]:
        return [(label, self._text(text)) for label, text in facts]

    def row(
        self, result: QuestionResult, sides: Sequence[QuestionResult | None], status: str, tags: list[str]
    ) -> JsonObject:
        trials = [trial for side in sides if side for trial in side.trials]
        question = result.case
        traits = {
            "flaky": any(side.flaky for side in sides if side),
            "reused": any(trial.reused for trial in trials),
            "held out": bool(question.intent and question.intent.held_out),
        }
        return {
            "label": self._text(result.label),
            "prompt": self._text(question.prompt),
            "expected": self._text(wording.shown_expected(question)),
            "file": self._text(question.file),
            "category": self._text(question.category) if question.category else None,
            "status": status,
            "tags": tags + [trait for trait, applies in traits.items() if applies],
            "sides": [self._side(side, n) if side else None for n, side in enumerate(sides)],
        }

    def _side(self, result: QuestionResult, column: int) -> JsonObject:
        run, variant = self._columns[column].run, self._columns[column].variant
        made = {trial.key.repeat: trial for trial in result.trials}
        trials: list[JsonObject] = []
        for repeat in self._repeats[column][result.position]:
            graded = run.trial(TrialKey(result.position, variant, repeat)) if repeat in made else None
            packed = self._trial(made[repeat], graded.trial, result) if graded else {"outcome": "missing"}
            trials.append({"number": repeat + 1, **packed})
        for number, again in enumerate(result.confirmations, run.header.repeat + 1):
            if graded := run.trial(again.key):
                trials.append(
                    {"number": number, "confirms": True, **self._trial(again, graded.trial, result)}
                )
        return {
            "status": _status(result),
            "prompt": self._text(result.case.prompt),
            "expected": self._text(wording.shown_expected(result.case)),
            "derived": self._text(wording.shown_answer(result)) if result.stale else None,
            "passed": wording.fraction(result.share) if result.share.total else "",
            "facts": self._facts(() if result.trials else wording.findings(result)),
            "trials": trials,
        }

    def _trial(self, result: TrialResult, trial: Trial, of: QuestionResult) -> JsonObject:
        why = () if result.outcome == "pass" else wording.trial_findings(result)
        return {
            "outcome": result.outcome,
            "reused": result.reused,
            "got": self._text(wording.shown_answer(replace(of, trials=(result,)))),
            "cause": self._text(result.cause.replace("_", " ")) if result.cause else None,
            "why": self._facts(fact for fact in why if fact.label not in ("Attack", "Check", *_OF_A_PARTING)),
            "parting": self._facts(wording.sides_of(result.parting)) if result.parting else None,
            "checks": [
                (check.outcome, self._text("attack: " * check.attack + check.check), self._text(check.reason))
                for check in result.checks
            ],
            "facts": self._facts([*wording.asked_otherwise(result, of), *_outcome(result, trial)]),
            "steps": [
                list(self._step(trial, n, result.case.expected or "")) for n in range(len(trial.steps))
            ],
        }

    def _step(self, trial: Trial, number: int, expected: str) -> Iterator[JsonObject]:
        step = trial.steps[number]
        for tag, said in _reply_parts(step.text):
            yield {"tag": tag, "said": self._text(said)}
        for exchange in step.exchanges:
            call, result = exchange.call, exchange.result
            text, marks = self._result(result.text, expected)
            yield {
                "tool": self._text(call.name),
                "arguments": self._text(call.malformed or wording.value_text(call.arguments)),
                "time": wording.duration(exchange.seconds),
                "fault": "refused" if result.refused else "rejected" if result.failed else None,
                "result": text,
                "marks": marks,
                "telling": bool(marks) and is_distinctive(expected),
                "notes": list(_notes(exchange)),
            }

    def _result(self, text: str, expected: str) -> tuple[int, list[tuple[int, int]]]:
        key = (expected, hash(text))  # Not the text, so that a long one is not kept whole.
        if key not in self._results:
            shown = printable(_abridged(text, expected))
            spans = answer_spans(expected, shown)[:MOST_HIGHLIGHTS]
            self._results[key] = self._text(shown), [(_units(shown[:a]), _units(shown[:b])) for a, b in spans]
        return self._results[key]


def _reply_parts(reply: str) -> Iterator[tuple[str, str]]:
    """All of it, in order: what stands in each tag, with the tag's name, and what stands between them."""
    done = 0
    for found in _REPLY_PART.finditer(reply):
        if between := reply[done : found.start()].strip():
            yield "", between
        yield found[1].capitalize(), found[2].strip() or "(empty)"
        done = found.end()
    if rest := reply[done:].strip():
        yield "", rest


def _units(text: str) -> int:
    """JavaScript measures a string in UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2


def _abridged(text: str, expected: str) -> str:
    """A long result's start, and the place after it where the expected answer first stands."""
    if len(text) <= LONGEST_RESULT:
        return text
    for start, end in answer_spans(expected, text):
        if end > LONGEST_RESULT:
            start = max(LONGEST_RESULT, start - AROUND_THE_ANSWER)
            gap = "\n…\n" * (start > LONGEST_RESULT)
            return text[:LONGEST_RESULT] + gap + text[start : end + AROUND_THE_ANSWER]
    return text[:LONGEST_RESULT]


def _notes(exchange: Exchange) -> Iterator[str]:
    result = exchange.result
    if len(result.text) > LONGEST_RESULT:
        yield f"Abridged here. The model saw {count(len(result.text), 'character')}, which are in the log."
    if result.cut_characters:
        yield f"{count(result.cut_characters, 'character')} cut before the model saw the result."
    if result.images:
        yield f"With {count(len(result.images), 'image')}, in the log."


def _outcome(result: TrialResult, trial: Trial) -> Iterator[Fact]:
    if result.answer is not None:
        yield Fact("Answer", result.answer)
    for label, text in (("Summary", trial.summary), ("Feedback", trial.feedback)):
        if text and text not in trial.reply:
            yield Fact(label, text)
    yield from wording.spending(result)
