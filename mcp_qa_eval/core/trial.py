"""One attempt at a question, and its grade."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from mcp_qa_eval.core.conversation import Step, Usage
from mcp_qa_eval.core.frozen import Frozen
from mcp_qa_eval.core.proof import Derivation
from mcp_qa_eval.core.tools import Exchange

Outcome = Literal["pass", "fail", "error"]
ErrorEnding = Literal["reply_cut", "refusal", "server_error", "model_error", "proof_error", "budget"]
Ending = Literal["finished", "step_limit", "overflow"] | ErrorEnding
ERROR_ENDINGS: frozenset[Ending] = frozenset(get_args(ErrorEnding))


class Trial(Frozen):
    steps: tuple[Step, ...] = ()
    ending: Ending = "finished"
    detail: str = ""
    """Why it ended other than `finished`."""
    answer: str | None = None
    """What stood in `<response>`; None when the reply had no such tag."""
    summary: str | None = None
    feedback: str | None = None
    seconds: float = 0
    reused: bool = False
    """Taken from an earlier run, since every call gave the same result again."""
    states: dict[int, Derivation] = {}
    """What each `state` check's proof gave afterwards, by the check's position."""

    @property
    def exchanges(self) -> Iterator[Exchange]:
        return (exchange for step in self.steps for exchange in step.exchanges)

    @property
    def usage(self) -> Usage:
        return sum((step.usage for step in self.steps), Usage())

    @property
    def reply(self) -> str:
        """The model's last words."""
        return self.steps[-1].text if self.steps else ""


class Verdict(Frozen):
    check: str
    """What was checked, in a few words: `answer`, `called get_note`."""
    kind: str = "answer"
    """`answer`, `ending` (of a trial that did not finish), `script`, `intent`, or a check's own kind."""
    outcome: Outcome
    reason: str = ""
    near_miss: bool = False
    attack: bool = False
    usage: Usage | None = None
    """What a judge spent."""


class TrialKey(NamedTuple):
    """Positions, from 0, in the header's questions and variants."""

    question: int
    variant: int
    repeat: int


class GradedTrial(Frozen):
    type: Literal["trial"] = "trial"
    key: TrialKey
    trial: Trial
    verdicts: tuple[Verdict, ...]

    @property
    def outcome(self) -> Outcome:
        outcomes = {verdict.outcome for verdict in self.verdicts}
        if self.trial.ending in ERROR_ENDINGS or "error" in outcomes or not outcomes:
            return "error"
        return "fail" if "fail" in outcomes else "pass"
