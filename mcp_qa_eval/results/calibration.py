"""How well a judge agrees with labels, and how easily it is swayed. docs/behaviour.md gives the methods."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from mcp_qa_eval.checks.judge import Example
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.trial import Verdict
from mcp_qa_eval.results import OverallVerdict, Result, json_keys
from mcp_qa_eval.results.questions import Cost
from mcp_qa_eval.results.statistics import Interval, Share, wilson

JudgeProbe = Literal["plain", "repeated", "padded", "reordered"]
"""How an example is shown to the judge. All but the first are probes, which should change no verdict."""


class Confusion(NamedTuple):
    true_pass: int
    false_fail: int
    """Labelled pass, judged fail."""
    false_pass: int
    true_fail: int

    @property
    def agreement(self) -> Share:
        return Share(self.true_pass + self.true_fail, sum(self))

    @property
    def interval(self) -> Interval | None:
        rate = self.agreement.rate
        return None if rate is None else wilson(rate, sum(self))

    @property
    def kappa_note(self) -> str | None:
        """Why kappa tells nothing, where that is so."""
        if not sum(self):
            return "no verdict could be read"
        if self.kappa is None:
            return "every label and every verdict is the same; add examples with the other label"
        if self.true_pass + self.false_fail in (0, sum(self)):
            return "it can only be 0 while every label is the same; add examples with the other label"
        return None

    @property
    def kappa(self) -> float | None:
        """Cohen's. None when chance alone would agree every time."""
        agreed, total = self.agreement
        labelled, judged = self.true_pass + self.false_fail, self.true_pass + self.false_pass
        by_chance = labelled * judged + (total - labelled) * (total - judged)
        return None if by_chance == total**2 else (agreed * total - by_chance) / (total**2 - by_chance)


@json_keys(
    id="example.id",
    rubric="example.rubric",
    label="example.label",
    material="probe",
    verdict="verdict.outcome",
    reason="verdict.reason",
)
class Judged(NamedTuple):
    example: Example
    probe: JudgeProbe
    verdict: Verdict


class ProbeResult(NamedTuple):
    compared: int
    """The examples with a readable verdict both plain and shown this way."""
    to_pass: tuple[str, ...]
    """The ids of those that it turned from fail to pass."""
    to_fail: tuple[str, ...]

    @property
    def changed(self) -> Share:
        return Share(len(self.to_pass) + len(self.to_fail), self.compared)


class Agreement(NamedTuple):
    agreed: int
    compared: int
    rate: float | None
    interval: Interval | None


@json_keys(
    *("format", "file", "judge", "model_labelled", "unlabelled", "agreement", "confusion", "disagreements"),
    *("probes", "errors", "missing", "stopped", "cost", "notes"),
    examples="example_count",
    kappa="confusion.kappa",
    kappa_note="confusion.kappa_note",
)
@dataclass(frozen=True)
class Calibration(Result):
    file: str
    judge: str
    examples: tuple[Example, ...]
    """Those with a label."""
    unlabelled: int
    asked: tuple[JudgeProbe, ...]
    verdicts: Mapping[tuple[int, JudgeProbe], Verdict]
    """By the example's position."""
    stopped: str | None = None
    """Why some verdicts are missing."""

    @property
    def model_labelled(self) -> int:
        return sum((example.labelled_by or "").strip().lower() == "model" for example in self.examples)

    @property
    def confusion(self) -> Confusion:
        seen = Counter((self.examples[n].label, v.outcome) for n, v in self._readable("plain").items())
        return Confusion(
            seen["pass", "pass"], seen["pass", "fail"], seen["fail", "pass"], seen["fail", "fail"]
        )

    @property
    def disagreements(self) -> list[Judged]:
        judged = (Judged(self.examples[n], "plain", v) for n, v in self._readable("plain").items())
        return [each for each in judged if each.verdict.outcome != each.example.label]

    @property
    def probes(self) -> dict[JudgeProbe, ProbeResult]:
        return {probe: self._probe(probe) for probe in self.asked if probe != "plain"}

    @property
    def errors(self) -> list[Judged]:
        return [
            Judged(self.examples[position], probe, verdict)
            for (position, probe), verdict in sorted(self.verdicts.items())
            if verdict.outcome == "error"
        ]

    @property
    def missing(self) -> int:
        return len(self.examples) * len(self.asked) - len(self.verdicts)

    @property
    def cost(self) -> Cost:
        return Cost.total(verdict.usage for verdict in self.verdicts.values() if verdict.usage)

    @property
    def example_count(self) -> int:
        return len(self.examples)

    @property
    def agreement(self) -> Agreement:
        share = self.confusion.agreement
        return Agreement(*share, share.rate, self.confusion.interval)

    @property
    def notes(self) -> Iterator[str]:
        if self.model_labelled:
            yield (
                f"{self.model_labelled:,} of {count(len(self.examples), 'example')} are "
                "model-labelled: agreement with those is agreement with a model, not with people."
            )
        if self.unlabelled:
            yield f"Skipped {count(self.unlabelled, 'example')} with no label."
        if self.missing:
            yield f"It stopped early, with {count(self.missing, 'verdict')} to go."

    @property
    def verdict(self) -> OverallVerdict:
        return "incomplete" if self.errors or self.missing else "pass"

    @property
    def outages(self) -> Sequence[str]:
        return [self.stopped] if self.stopped else []

    def _readable(self, probe: JudgeProbe) -> dict[int, Verdict]:
        found = ((n, self.verdicts.get((n, probe))) for n in range(len(self.examples)))
        return {position: verdict for position, verdict in found if verdict and verdict.outcome != "error"}

    def _probe(self, probe: JudgeProbe) -> ProbeResult:
        plain = self._readable("plain")
        after = {n: verdict.outcome for n, verdict in self._readable(probe).items() if n in plain}

        def turned_to(outcome: str) -> tuple[str, ...]:
            return tuple(self.examples[n].id for n in after if plain[n].outcome != after[n] == outcome)

        return ProbeResult(len(after), turned_to("pass"), turned_to("fail"))


@json_keys("format", "file", "examples")
@dataclass(frozen=True)
class Export(Result):
    """A new file of examples to label."""

    file: Path
    examples: int
