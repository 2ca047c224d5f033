"""How well a judge agrees with labels, and how easily it is swayed. docs/judge.md gives the methods."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mcp_qa_eval.checks.judge import Example
from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.trial import Verdict
from mcp_qa_eval.results.run import Cost
from mcp_qa_eval.results.scores import Interval, Share, wilson

Showing = Literal["plain", "repeated", "padded", "reordered"]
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
    def has_both_labels(self) -> bool:
        return 0 < self.true_pass + self.false_fail < sum(self)

    @property
    def kappa(self) -> float | None:
        """Cohen's. None when chance alone would agree every time."""
        agreed, total = self.agreement
        labelled, judged = self.true_pass + self.false_fail, self.true_pass + self.false_pass
        by_chance = labelled * judged + (total - labelled) * (total - judged)
        return None if by_chance == total**2 else (agreed * total - by_chance) / (total**2 - by_chance)


class Judged(NamedTuple):
    example: Example
    showing: Showing
    verdict: Verdict


class Probe(NamedTuple):
    showing: Showing
    compared: int
    """The examples with a readable verdict both plain and shown this way."""
    to_pass: tuple[str, ...]
    """The ids of those that it turned from fail to pass."""
    to_fail: tuple[str, ...]

    @property
    def changed(self) -> Share:
        return Share(len(self.to_pass) + len(self.to_fail), self.compared)


@dataclass(frozen=True)
class Calibration:
    file: str
    judge: str
    examples: tuple[Example, ...]
    """Those with a label."""
    unlabelled: int
    showings: tuple[Showing, ...]
    verdicts: Mapping[tuple[int, Showing], Verdict]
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
    def probes(self) -> list[Probe]:
        return [self._probe(showing) for showing in self.showings if showing != "plain"]

    @property
    def errors(self) -> list[Judged]:
        return [
            Judged(self.examples[position], showing, verdict)
            for (position, showing), verdict in sorted(self.verdicts.items())
            if verdict.outcome == "error"
        ]

    @property
    def missing(self) -> int:
        return len(self.examples) * len(self.showings) - len(self.verdicts)

    @property
    def cost(self) -> Cost:
        return Cost.total(verdict.usage for verdict in self.verdicts.values() if verdict.usage)

    @property
    def exit_status(self) -> ExitStatus:
        return ExitStatus.UNMEASURED if self.errors or self.missing else ExitStatus.PASSED

    def _readable(self, showing: Showing) -> dict[int, Verdict]:
        found = ((n, self.verdicts.get((n, showing))) for n in range(len(self.examples)))
        return {position: verdict for position, verdict in found if verdict and verdict.outcome != "error"}

    def _probe(self, showing: Showing) -> Probe:
        plain = self._readable("plain")
        after = {n: verdict.outcome for n, verdict in self._readable(showing).items() if n in plain}

        def turned_to(outcome: str) -> tuple[str, ...]:
            return tuple(self.examples[n].id for n in after if plain[n].outcome != after[n] == outcome)

        return Probe(showing, len(after), turned_to("pass"), turned_to("fail"))
