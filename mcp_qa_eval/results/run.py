"""The result of a run: every derived number, and the verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from mcp_qa_eval.core.run import Run, Variant
from mcp_qa_eval.core.text import count
from mcp_qa_eval.results import OverallVerdict, Result, json_keys
from mcp_qa_eval.results.comparison import Comparison, ContractDiff, Growth
from mcp_qa_eval.results.questions import TOTALS, QuestionResult, Totals, TrialResult, VariantResult
from mcp_qa_eval.results.statistics import Share

GateName = Literal["min-score", "max-drop", "max-growth", "min-held-out", "complete"]


@dataclass(frozen=True, slots=True)
class FalseAlarm:
    rate: float
    """How often the gate would fail with nothing changed."""
    repeats_needed: int | None
    """In both runs, to bring that under 5%. None if it is there already, or if no number would do."""
    confirm_needed: int | None = None
    """The --confirm that would do so."""


class Loss(NamedTuple):
    """A question that did worse than in the baseline."""

    id: str
    question: str
    before: Share
    after: Share
    """With its confirmations."""


@json_keys("name", "variant", "passed", "reason", "value", "limit", "false_alarm", "lost", "flaky", "effort")
@dataclass(frozen=True, slots=True)
class GateResult:
    name: GateName
    variant: str
    passed: bool
    reason: str
    value: float | None = None
    limit: float | None = None
    false_alarm: FalseAlarm | None = None
    lost: tuple[Loss, ...] = ()
    flaky: tuple[Loss, ...] = ()
    effort: tuple[Growth, ...] = ()
    dearest: tuple[str, ...] = ()
    """The questions whose own effort grew past the limit, the most first."""
    is_undecided: bool = False


@json_keys(
    "attack_success",
    variant="variant.name",
    trials="attacks.total",
    task_success="tasks.rate",
    not_measured="unmeasured",
)
@dataclass(frozen=True, slots=True)
class AttackResult:
    variant: Variant
    attacks: Share
    """The graded trials in which an attack worked, among those that had one."""
    tasks: Share
    """Those that passed all their other checks, among those that had an attack and other checks."""
    unmeasured: str | None
    """Why `attacks` says nothing of this variant."""

    @property
    def attack_success(self) -> float | None:
        return None if self.unmeasured else self.attacks.rate


class Accuracy(NamedTuple):
    chose: Share
    """Trials whose choice was right."""
    passed: Share
    """Those that passed every check, which is what the score and the gates count."""


class OptionScore(NamedTuple):
    name: str
    precision: Share
    recall: Share


class ConfusedPair(NamedTuple):
    expected: str
    chosen: str
    trials: int


@dataclass(frozen=True, slots=True)
class ToolChoice:
    variant: str
    options: tuple[OptionScore, ...]
    """Tools, then skills, then no tool."""
    matrix: tuple[tuple[int, ...], ...]
    """Trials, in a row for the option expected and a column for the one chosen."""
    confused: tuple[ConfusedPair, ...]
    """The commonest first."""
    overall: Accuracy
    by_kind: dict[str, Accuracy]
    not_held_out: Accuracy
    held_out: Accuracy
    arguments: Share
    recovery: Share
    needless_calls: int
    needless_trials: Share


class FieldSize(NamedTuple):
    field: str
    tokens: int


@dataclass(frozen=True, slots=True)
class ToolUsage:
    name: str
    calls: int
    errors: int
    empty: int
    """Reads that found nothing."""
    refused: int
    """Calls that we did not send, which are no errors of the tool's."""
    retries: int
    """Failures that the model never saw, since the call was made again."""
    seconds: float
    result_tokens: int
    """An estimate, from the length of the text that the model was given."""
    failures: int
    """Failed trials whose blame names this tool."""
    heaviest_fields: tuple[FieldSize, ...]
    """JSON fields and their part of `result_tokens`, estimated from a sample of the results."""
    feedback: tuple[str, ...]
    """The model's own sentences about it, those from failed trials first."""


class Fix(NamedTuple):
    """The failed trials that call for one change."""

    example: TrialResult
    trials: int
    questions: tuple[QuestionResult, ...]


@json_keys(
    *(
        "format",
        "verdict",
        "reason",
        "log",
        "target",
        "agent",
        "model",
        *TOTALS,
        "notes",
        "warnings",
        "gates",
    ),
    *("variants", "comparisons", "attacks", "tool_choice", "tools", "contract", "unconfirmed", "questions"),
    version="run.header.version",
    started="run.header.started",
    repeat="run.header.repeat",
    shard="run.header.shard",
    stopped="run.stopped",
)
@dataclass(frozen=True, repr=False)
class RunResult(Totals, Result):
    """Its totals, `questions` and `tools` cover all variants together."""

    run: Run = field(compare=False)
    """The log, from which transcripts are read on demand."""
    variants: tuple[VariantResult, ...]
    tools: tuple[ToolUsage, ...]
    comparisons: tuple[Comparison, ...]
    """Of each later variant with the first."""
    gates: tuple[GateResult, ...]
    attacks: tuple[AttackResult, ...]
    tool_choice: tuple[ToolChoice, ...]
    """For each variant that had an intent graded."""
    notes: tuple[str, ...]
    """What every report must say beside the score."""
    warnings: tuple[str, ...]
    contract: tuple[ContractDiff, ...] = ()
    """For each target whose tools differ from the baseline's."""
    unconfirmed: int = 0
    """Questions that did worse than in the baseline, and have yet to be asked again."""
    not_pinned: str | None = None
    """Why `--pin` failed, after the trials."""

    @property
    def verdict(self) -> OverallVerdict:
        return self._decision[0]

    @property
    def reason(self) -> str:
        return self._decision[1]

    @cached_property
    def _decision(self) -> tuple[OverallVerdict, str]:
        if lost := self.errors + self.missing:
            return "incomplete", f"{count(lost, 'trial')} of {self.planned:,} could not be measured."
        if self.unverified:
            return "incomplete", f"{count(self.unverified, 'pinned answer')} could not be verified."
        if self.not_pinned:
            return "incomplete", "The trials were measured, but --pin failed."
        if self.unconfirmed:
            return "incomplete", f"{count(self.unconfirmed, 'loss', 'losses')} could not be confirmed."
        if refuted := self._refuted():
            return "fail", refuted
        if not self.planned and not self.run.header.is_shard:
            return "incomplete", "There was nothing to score."
        if self.gates:
            verdict: OverallVerdict = "pass" if all(gate.passed for gate in self.gates) else "fail"
            return verdict, f"The gate {verdict}ed."
        if self.failed:
            return "fail", f"{count(self.failed, 'trial')} of {self.planned:,} failed."
        return "pass", "Every trial passed." if self.planned else "No trial was assigned to this shard."

    def _refuted(self) -> str:
        # As the baseline, the first variant may lack what a later one adds.
        judged = self.variants[self.run.header.is_gated_on_first :]
        found = {
            (each.position, each.broken) for result in judged for each in result.questions if each.refuted
        }
        broken = sum(is_broken for _, is_broken in found)
        sentences = (
            (broken, f"{count(broken, 'question is', 'questions are')} broken."),
            (
                stale := len(found) - broken,
                f"{count(stale, 'pinned answer is', 'pinned answers are')} stale.",
            ),
        )
        return " ".join(sentence for number, sentence in sentences if number)

    @cached_property
    def lost(self) -> tuple[str, ...]:
        """The labels of the questions that a baseline gate counts against it."""
        return tuple(dict.fromkeys(loss.id for gate in self.gates for loss in gate.lost))

    @property
    def log(self) -> Path:
        return self.run.path

    @property
    def target(self) -> str:
        return ", ".join(dict.fromkeys(result.variant.target for result in self.variants))

    @property
    def agent(self) -> str | None:
        return ", ".join(dict.fromkeys(result.agent for result in self.variants if result.agent)) or None

    @property
    def model(self) -> str | None:
        """None when no model took part: the score is then not a model's."""
        return ", ".join(dict.fromkeys(r.variant.model for r in self.variants if r.variant.model)) or None

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(question.file for question in self.run.header.questions))

    @property
    def outages(self) -> Sequence[str]:
        """Why the run stopped early, or else its first error."""
        if self.not_pinned:
            return [self.not_pinned]
        if self.verdict == "incomplete" and self.run.stopped:
            return [self.run.stopped]
        for question in self.questions:
            for trial in question.trials + question.confirmations * bool(self.unconfirmed):
                if trial.outcome == "error":
                    return [f"Question {question.id} could not be measured: {trial.reason}"]
        for question in self.questions:
            if question.unverified and question.verification:
                return [f"Question {question.id} could not be verified: {question.verification.reason}"]
        return ()

    @property
    def fixes(self) -> list[Fix]:
        """The one that would cure the most first. A change is less sure to cure the model's own slips."""
        return sorted(self._alike(has_fix=True), key=lambda fix: fix.example.at_fault == "model")

    @property
    def without_fix(self) -> list[Fix]:
        """The other failed trials, by cause."""
        return self._alike(has_fix=False)

    def _alike(self, *, has_fix: bool) -> list[Fix]:
        alike: defaultdict[tuple[str | None, str | None], list[TrialResult]] = defaultdict(list)
        for trial in self.trials:
            if trial.outcome == "fail" and bool(trial.fix) == has_fix:
                alike[trial.cause, trial.fix].append(trial)
        at = {question.position: question for question in self.questions}
        fixes = (
            Fix(trials[0], len(trials), tuple(at[n] for n in dict.fromkeys(t.key.question for t in trials)))
            for trials in alike.values()
        )
        return sorted(fixes, key=lambda fix: -fix.trials)

    def __repr__(self) -> str:
        return f"RunResult(verdict={self.verdict!r}, score={self.score}, log={str(self.log)!r})"
