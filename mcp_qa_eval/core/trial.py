"""One attempt at a question: the conversation with a model, how it ended, and its grade."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, get_args

from pydantic import Field

from mcp_qa_eval.core.good_path import GoodPath
from mcp_qa_eval.core.replies import told_to_user
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import shorten, visible
from mcp_qa_eval.core.tools import Exchange, Tool, Toolbox, ToolCall
from mcp_qa_eval.core.validation import Frozen

MAX_TRIALS = 1_000_000

Stop = Literal["end", "tools", "cut", "refused", "malformed_call", "context_lost", "unknown"]

VerificationStatus = Literal["holds", "stale", "broken", "unproven", "error"]
Fault = Literal["unreachable", "failed_call"]
"""The results no longer lead to the value; or a tool answered with an error."""
ListSizes = dict[str, dict[str, int]]
"""For each call, the length of each list in its result."""
Outcome = Literal["pass", "fail", "error"]
ErrorEnding = Literal[
    "reply_cut", "refusal", "server_error", "model_error", "agent_error", "proof_error", "budget"
]
Ending = Literal["finished", "step_limit", "overflow", "malformed_call"] | ErrorEnding
ERROR_ENDINGS: frozenset[Ending] = frozenset(get_args(ErrorEnding))


class Usage(Frozen):
    """Tokens, in four parts that don't overlap, and their price."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    dollars: float | None = 0.0
    """None when the price is unknown."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            dollars=None if self.dollars is None or other.dollars is None else self.dollars + other.dollars,
        )


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[ToolCall, ...] = ()
    stop: Stop = "end"
    usage: Usage = Usage.model_construct()  # noqa: RUF009 - frozen, so sharing it is safe
    state: Any = None
    """The provider's own form of this reply, thinking included, to be sent back untouched."""
    detail: str = ""
    """The API's own words for an unusual stop."""
    withheld: str = ""
    """What this API could not be shown."""

    @property
    def refusal(self) -> str:
        """To follow "refused to answer"."""
        return f" ({shorten(redact(self.detail), 400)})" if self.detail else ""


class Step(Frozen):
    """One reply of the model, and the calls that it made."""

    text: str = ""
    exchanges: tuple[Exchange, ...] = ()
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0
    """Spent waiting for the model."""
    state: Any = Field(default=None, exclude=True, repr=False)


@dataclass(frozen=True)
class Conversation:
    system: str
    tools: tuple[Tool, ...]
    prompt: str
    steps: tuple[Step, ...] = ()


class Model(Protocol):
    async def reply(self, conversation: Conversation) -> Reply:
        """Raises `ModelError`, `FatalModelError` or `ContextOverflowError`."""
        ...


class StepResult(NamedTuple):
    value: Any
    exchanges: tuple[Exchange, ...]


class Derivation(Frozen):
    """What running a proof gave: a value, a broken premise or an error."""

    value: str | None = None
    is_number: bool = Field(default=False, exclude=True)
    """Its value was a number, and no text that spells one."""
    broken_premise: str | None = None
    error: str | None = None
    fault: Fault | None = None
    """What kind of `error` it is. None for the proof's own, such as a limit that it met."""
    exchanges: tuple[Exchange, ...] = ()
    steps: tuple[StepResult, ...] = Field(default=(), exclude=True, repr=False)
    """Of each step that ran."""


class Verification(Frozen):
    """Whether one pinned answer is still true."""

    status: VerificationStatus
    by: Literal["proof", "lock"] | None = None
    derived: str | None = None
    reason: str = ""
    changed: bool = False
    """A lock's evidence differs from what the server now returns."""
    exchanges: tuple[Exchange, ...] = ()
    """The calls behind any status but `holds`."""
    retries: dict[str, int] = {}
    """By tool."""
    sizes: ListSizes = {}
    """Kept so that a later run can say what changed."""
    path: GoodPath | None = None
    """The calls behind `holds`, for blame."""

    @property
    def is_refuted(self) -> bool:
        """The server no longer gives the pinned answer, so no model is asked for it."""
        return self.status in ("stale", "broken")

    @property
    def is_in_doubt(self) -> bool:
        """The evidence changed beside the answer, which is not the same as having none."""
        return self.status == "unproven" and self.changed


class Trial(Frozen):
    steps: tuple[Step, ...] = ()
    ending: Ending = "finished"
    detail: str = ""
    """Why it ended other than `finished`."""
    answer: str | None = None
    """What stood in `<response>`; None when the reply had no such tag."""
    withheld: str = ""
    """What the model was not shown, and may have needed. It makes a failure an error."""
    summary: str | None = None
    feedback: str | None = None
    doubt: str | None = None
    """Why the model thinks that the question reads two ways."""
    seconds: float = 0
    model: str | None = None
    """The one that an outside agent says it used."""
    reused: bool = False
    """Taken from an earlier run, since every call gave the same result again."""
    states: dict[int, Derivation] = {}
    """What each `state` check's proof gave afterwards, by the check's position."""
    variables: dict[str, str] = {}
    """What each `{{NAME}}` stood for at the start that it used."""
    live: tuple[Derivation, ...] = ()
    """What a live question's proof gave before it and, if it finished, after it."""

    @property
    def exchanges(self) -> Iterator[Exchange]:
        return (exchange for step in self.steps for exchange in step.exchanges)

    @property
    def usage(self) -> Usage:
        return sum((step.usage for step in self.steps), Usage())

    @property
    def reply(self) -> str:
        """The text of the last reply."""
        return self.steps[-1].text if self.steps else ""

    @property
    def is_silent(self) -> bool:
        """It finished with no call, and told the user nothing."""
        said = self.answer or visible(told_to_user(self.reply)).strip()
        return self.ending == "finished" and not said and not any(self.exchanges)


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
    """A confirmation's starts at `MAX_TRIALS`, so that no later --repeat can take it into the score."""

    @property
    def confirmation(self) -> int:
        """Its number, from 1, if it only confirms a loss. Otherwise 0."""
        return max(0, self.repeat + 1 - MAX_TRIALS)

    def confirming(self, number: int) -> "TrialKey":
        return self._replace(repeat=MAX_TRIALS + number - 1)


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
        if "fail" in outcomes:
            return "error" if self.trial.withheld else "fail"
        return "pass"


@dataclass(frozen=True)
class Task:
    """All that an agent is told. It finishes by a reply with no call, or once it `is_done`."""

    prompt: str
    system: str
    max_steps: int | None
    """None leaves it to the agent."""
    is_done: Callable[[], bool] = lambda: False
    """For a task that is handed in through a tool. An outside agent learns it from that tool's result."""


class Agent(Protocol):
    async def attempt(self, task: Task, toolbox: Toolbox) -> Trial:
        """An outage is the trial's ending. Only a `FatalModelError` is raised."""
        ...
