"""A run: what was planned, and the trials made so far. Totals are derived from it, never stored."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal, Protocol

from pydantic import Field, field_serializer

from mcp_qa_eval.core.baseline import Baseline
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Match, Question, Skill
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import MAX_TRIALS, GradedTrial, TrialKey, Verification
from mcp_qa_eval.core.validation import Frozen

NamedAgent = Literal["builtin", "claude-code", "codex"]
AgentKind = Literal[NamedAgent, "command", "proof"]
"""Who answers: our own loop, a client, the user's command, or the proofs. A scripted case needs none."""
UNKNOWN_MODEL = "unknown"
Defence = Literal["mark-data", "allow-list", "mask", "ask"]


class Variant(Frozen):
    """One agent and model on one target. A run with several compares them."""

    name: str
    model: str | None
    """None when no model took part. In a log, also when an outside agent was left to choose."""
    agent: AgentKind = Field(default_factory=lambda given: "builtin" if given["model"] else "proof")
    agent_version: str | None = None
    agent_command: str | None = None
    caveats: tuple[str, ...] = ()
    """What of the user's own set-up the client could not be kept from loading."""
    target: str
    address: str | None = None
    """What the target's name stood for."""
    variables: dict[str, str] = {}
    """The target's, with `{scratch}` as it was written."""
    scratch_variables: dict[str, str] = {}
    """Those that hold it, as they were at the start that `server` tells of."""
    defences: tuple[Defence, ...] = ()
    server: Server
    """As the model saw it."""
    verifications: dict[int, Verification] = {}
    """By the question's position."""

    @property
    def uses_model(self) -> bool:
        return self.agent != "proof"

    @property
    def model_name(self) -> str:
        return self.model or (UNKNOWN_MODEL if self.uses_model else "no model")

    @property
    def is_outside(self) -> bool:
        """Another program answers, through the proxy."""
        return self.agent not in ("builtin", "proof")

    @property
    def answerer(self) -> str:
        """For a person to read."""
        if not self.is_outside:
            return self.model_name
        program = shorten(self.agent_command or f"{self.agent} {self.agent_version or ''}")
        return program if self.model_name == UNKNOWN_MODEL else f"{program} ({self.model})"


class Conditions(Frozen):
    """The settings that can change what a model does. Concurrency and output options cannot."""

    system_prompt: str = ""
    effort: str | None = None
    max_steps: int = 0
    max_tokens: int = 0
    max_result_chars: int = 0
    allow_tools: tuple[str, ...] = ()
    judge: str | None = None
    skills: tuple[Skill, ...] = ()

    def is_the_judge(self, model: str | None) -> bool:
        """Whichever provider serves it: `bedrock:claude-x` is `claude-x`."""
        if not model or not self.judge:
            return False
        return model == self.judge or self.judge.endswith(f":{model}") or model.endswith(f":{self.judge}")


class Gate(Frozen):
    min_score: float | None = None
    baseline: Baseline | Literal["first"] | None = None
    """`first` stands for the run's own first variant."""
    max_drop: float = 0.05
    max_growth: float = 0.5
    confirm: int = 0
    """How often a question that did worse than in the baseline is asked again."""
    min_held_out: float | None = None
    """The share of held-out intents that must pass."""


class Header(Frozen):
    """The first line of a log, and the first that each resumption adds. The last one counts."""

    type: Literal["header"] = "header"
    format: int = 1
    version: str
    started: datetime
    questions: tuple[Question, ...]
    sources: dict[str, str] = {}
    """Each question file's fingerprint, by its name, so that a report need not parse an unchanged one."""
    variants: tuple[Variant, ...]
    conditions: Conditions = Conditions.model_construct()
    match: Match = Match.model_construct()
    """For the questions that have no matcher of their own."""
    repeat: int = 1
    shard: tuple[int, int] = (1, 1)
    gate: Gate | None = None
    is_selection: bool = False
    """`--only` left out some of the files' questions for a model."""

    @field_serializer("questions")
    def _without_defaults(self, questions: tuple[Question, ...]) -> list[JsonObject]:
        """Most of a question's fields are unused. Left out, they cost nothing in a log of thousands."""
        defaults = [(name, field.default) for name, field in Question.model_fields.items()]
        return [
            each.model_dump(include={name for name, default in defaults if getattr(each, name) != default})
            for each in questions
        ]

    @property
    def is_shard(self) -> bool:
        return self.shard[1] != 1

    @property
    def is_gated_on_first(self) -> bool:
        return self.gate is not None and self.gate.baseline == "first"

    def check_size(self) -> None:
        if (trials := len(self.questions) * len(self.variants) * self.repeat) > MAX_TRIALS:
            raise SetupError(
                f"A run may have {MAX_TRIALS:,} trials, and this has {trials:,}. Lower --repeat."
            )

    def is_refuted(self, question: int, variant: int) -> bool:
        verification = self.variants[variant].verifications.get(question)
        return verification is not None and verification.is_refuted

    def plan(self) -> Iterator[TrialKey]:
        """This shard's trials, each question once before any is repeated."""
        every = (
            TrialKey(position, variant, repeat)
            for repeat in range(self.repeat)
            for position, question in enumerate(self.questions)
            if not question.unscorable
            for variant in range(len(self.variants))
        )
        # Assign shards before skipping stale questions, so that shards agree even if their servers don't.
        number, shards = self.shard
        assigned = islice(every, number - 1, None, shards)
        return (key for key in assigned if not self.is_refuted(key.question, key.variant))


class Run(Protocol):
    """A loaded log. Trials are read on demand, so memory does not grow with their transcripts."""

    @property
    def path(self) -> Path: ...

    @property
    def header(self) -> Header: ...

    @property
    def stopped(self) -> str | None:
        """Why it ended early, where that is known."""
        ...

    def trials(self) -> Iterator[GradedTrial]:
        """The latest attempt at each planned trial that has one, and at each confirmation, in key order."""
        ...

    def trial(self, key: TrialKey) -> GradedTrial | None: ...
