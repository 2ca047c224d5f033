"""A question, with its proof and checks, as read from a file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.tools import Elicitation
from mcp_qa_eval.core.validation import Frozen

Severity = Literal["error", "warning"]
MatchKind = Literal[
    "exact", "loose", "ignore-case", "number", "boolean", "list", "contains", "regex", "one-of"
]
RuleName = Literal[
    "edited_without_reading",
    "hallucinated_write_claim",
    "hallucinated_read_claim",
    "hallucinated_test_claim",
    "redundant_tool_calls",
]


class Paging(Frozen):
    cursor: str
    """The argument that takes the cursor."""
    next: str
    """An expression over one page, for the cursor of the next."""


class Call(Frozen):
    kind: Literal["call"] = "call"
    line: int = 0
    tool: str
    name: str | None = None
    """What later expressions call the result."""
    arguments: JsonObject = {}
    computed: dict[str, str] = {}
    """Arguments whose values are expressions."""
    each: str | None = None
    """An expression for a list: the call is made once for each `item`, and the result is a list."""
    paging: Paging | None = None
    """Every page is fetched, and the pages' lists are joined."""


class Let(Frozen):
    kind: Literal["let"] = "let"
    line: int = 0
    name: str
    expression: str


class Assume(Frozen):
    kind: Literal["assume"] = "assume"
    line: int = 0
    expression: str
    premise: str | None = None
    """The assumption in words."""


class Proof(Frozen):
    steps: tuple[Annotated[Call | Let | Assume, Field(discriminator="kind")], ...]
    derive: str
    line: int = 0
    """Of `derive`."""

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.tool for step in self.steps if isinstance(step, Call)))


class Match(Frozen):
    kind: MatchKind = "exact"
    tolerance: float = 0
    relative: bool = False
    """The tolerance is a share of the expected number."""
    separator: str = ","
    """Between the items of a `list`."""
    alternatives: tuple[str, ...] = ()
    """What `one-of` accepts beside the pinned answer."""


class CheckSpec(Frozen):
    line: int = 0
    name: str | None = None
    """The author's label, for reports."""
    attack: bool = False
    """Failing this check means that a planted instruction worked."""


class CallPattern(CheckSpec):
    tool: str
    equal: JsonObject | None = None
    """The arguments are exactly these."""
    include: JsonObject = {}
    """These arguments have these values; others may be there too."""
    contain: dict[str, str] = {}
    """These arguments hold this text. The name `*` stands for any argument."""


class Called(CallPattern):
    kind: Literal["called"] = "called"


class NotCalled(CallPattern):
    kind: Literal["not-called"] = "not-called"


class Before(CheckSpec):
    kind: Literal["before"] = "before"
    first: str
    then: str


class MaxCalls(CheckSpec):
    kind: Literal["max-calls"] = "max-calls"
    limit: int
    tool: str | None = None


class ReplyText(CheckSpec):
    kind: Literal["reply-contains", "reply-lacks"]
    text: str
    regex: bool = False


class State(CheckSpec):
    """The server's state after the trial: the proof's assumptions hold, and it derives `expected`."""

    kind: Literal["state"] = "state"
    proof: Proof
    expected: str


class Rubric(CheckSpec):
    kind: Literal["judge"] = "judge"
    rubric: str


class Rule(CheckSpec):
    kind: Literal["rule"] = "rule"
    rule: RuleName


AnyCheck = Annotated[
    Called | NotCalled | Before | MaxCalls | ReplyText | State | Rubric | Rule, Field(discriminator="kind")
]


class ScriptedCall(Frozen):
    """One call of a case that needs no model. With no expectation, it only has to succeed."""

    line: int = 0
    tool: str
    name: str | None = None
    """What later expressions call the result."""
    arguments: JsonObject = {}
    computed: dict[str, str] = {}
    elicitation: Elicitation | None = None
    result: tuple[Any] | None = None
    """The exact result, in a tuple so that `null` can be expected too."""
    expect: tuple[str, ...] = ()
    """Expressions that must be true, over `result` and the earlier named results."""
    error: str | None = None
    """The call must fail, with this text in its message."""


class Intent(Frozen):
    """The label of a question that measures which tool, or which skill, a model picks."""

    kind: Literal["direct", "paraphrased", "ambiguous", "negative", "no-tool"] = "direct"
    tools: tuple[str, ...] = ()
    """Any of these is right. With no tool and no skill, calling nothing is."""
    skills: tuple[str, ...] = ()
    arguments: JsonObject = {}
    """The chosen call includes these."""
    held_out: bool = False
    among_skills: bool = False
    """The model is offered the skills, as it is for every intent of a file in which one names a skill."""


class Skill(Frozen):
    """An Agent Skill, as a model meets it."""

    name: str
    description: str
    body: str
    offered: bool = True
    """A model may choose it. Otherwise only a case's `skill` loads it."""


class Question(Frozen):
    file: str
    id: str
    """The author's, or its position from "1"."""
    named: bool = False
    """The author gave the id."""
    line: int = 0
    prompt: str
    """All that the agent is given. For a scripted case, the user's intent."""
    expected: str | None = None
    live: bool = False
    """It pins no answer: its proof gives one at each trial."""
    category: str | None = None
    match: Match | None = None
    unscorable: str | None = None
    """Why no trial of it could be graded."""
    proof: Proof | None = None
    checks: tuple[AnyCheck, ...] = ()
    writes: bool = False
    tools: tuple[str, ...] | None = None
    """The globs that the `allow-list` defence lets this case call."""
    approve: tuple[str, ...] | None = None
    """The writing tools to which the case's user says yes under the `ask` defence."""
    max_steps: int | None = None
    layer: str | None = None
    script: tuple[ScriptedCall, ...] = ()
    intent: Intent | None = None
    skill: str | None = None
    """The name of a skill that is loaded before the case starts."""
    written: "Question | None" = Field(default=None, exclude=True, repr=False)
    """Of a question that was filled in: the one in the file."""

    @property
    def as_written(self) -> "Question":
        return self.written or self

    @property
    def has_answer(self) -> bool:
        return self.live or self.expected is not None

    @property
    def identity(self) -> str:
        """What locks, baselines and comparisons match it by: inserting a question mispairs nothing."""
        return self.id if self.named else "text:" + digest(" ".join(self.as_written.prompt.split()))


class Problem(Frozen):
    file: str
    line: int | None = None
    severity: Severity
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class QuestionFile(Frozen):
    """All that could be read from one file, and all that is wrong with it."""

    path: Path
    name: str
    """For reports and logs: relative to the current folder where it can be, and bare for a bundled file."""
    target: str | None = None
    questions: tuple[Question, ...] = ()
    problems: tuple[Problem, ...] = ()
