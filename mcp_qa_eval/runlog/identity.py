"""What a run measured. Resume, replay, shards, baselines and `compare` each compare some of its parts."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, Protocol, Self

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import digest
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Conditions, Header, Run, Variant
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import TrialKey

_CONDITIONS = tuple(Conditions.model_fields)
FOR_REPLAY = ("agent", "model", "tools", "defences", *_CONDITIONS)
FOR_RESUME = ("questions", *FOR_REPLAY, "match", "shard")
FOR_SHARDS = ("questions", *FOR_REPLAY, "match", "shard_count", "repeat", "gate", "target")
SETTINGS = (*_CONDITIONS, "match")

_IN_WORDS = {
    **{name: f"the {name.replace('_', ' ')} setting" for name in _CONDITIONS},
    **{name: f"--{name}" for name in ("match", "shard", "repeat")},
    "tools": "the server's tools",
    "shard_count": "the number of shards",
}


@dataclass(frozen=True)
class RunIdentity:
    """The order of the tools and the server's address are no part of it."""

    header: Header
    variants: Sequence[Variant]

    @classmethod
    def of(cls, header: Header) -> Self:
        return cls(header, header.variants)

    def differences(self, other: "RunIdentity", parts: Sequence[str]) -> list[str]:
        return [part for part in parts if self._part(part) != other._part(part)]

    def _part(self, name: str) -> object:
        match name:
            case "questions":
                return self._questions
            case "agent" | "model" | "defences":
                return [getattr(variant, name) for variant in self.variants]
            case "tools":
                return [_shown(variant.server) for variant in self.variants]
            case "target":
                return [variant.target for variant in self.variants if "://" not in variant.target]
            case "shard_count":
                return self.header.shard[1]
        return getattr(self.header.conditions if name in _CONDITIONS else self.header, name)

    @cached_property
    def _questions(self) -> list[str]:
        return [question_digest(question, "file", "proof", "category") for question in self.header.questions]


def in_words(parts: Sequence[str]) -> str:
    return " and ".join(_IN_WORDS.get(part, f"the {part}") for part in parts)


def _without_lines(value: Any) -> Any:
    if isinstance(value, dict):
        # A tool's argument may be called "line" too, but those stand under these keys.
        verbatim = ("arguments", "equal", "include", "result")
        return {k: v if k in verbatim else _without_lines(v) for k, v in value.items() if k != "line"}
    return [_without_lines(item) for item in value] if isinstance(value, list) else value


def question_digest(question: Question, *leave_out: str) -> str:
    """The same wherever it stands in its file."""
    return digest(_without_lines(question.model_dump(mode="json", exclude=set(leave_out))))


def _shown(server: Server) -> str:
    """A fingerprint of all that a model is shown of a server."""
    tools = sorted(server.tools, key=lambda tool: tool.name)
    return digest(
        [server.instructions, [(t.name, t.description, t.input_schema, t.read_only) for t in tools]]
    )


def pending_trials(header: Header, resumed: Run | None) -> list[TrialKey]:
    """The missing and the errored. Raises `SetupError` if the finished ones measured something else."""
    outcomes = {graded.key: graded.outcome for graded in resumed.trials()} if resumed else {}
    if resumed and outcomes:
        changed = RunIdentity.of(resumed.header).differences(RunIdentity.of(header), FOR_RESUME)
        changed += ["repeat"] if header.repeat < resumed.header.repeat else []
        if changed:
            raise SetupError(
                f"Cannot resume {resumed.path}: {in_words(changed)} changed since it began. "
                "Undo that, or drop --resume to start a new run."
            )
    return [key for key in header.plan() if outcomes.get(key, "error") == "error"]


class Identified(Protocol):
    @property
    def identity(self) -> str: ...

    @property
    def file(self) -> str: ...


# The file only settles ties, so a moved file still pairs. A Windows path reads both kinds of slash.
_KEYS: tuple[Callable[[Identified], Hashable], ...] = (
    lambda question: (question.identity, question.file),
    lambda question: (question.identity, PureWindowsPath(question.file).name),
    lambda question: question.identity,
)


def pair(first: Sequence[Identified], second: Sequence[Identified]) -> list[tuple[int, int]]:
    """Positions in `first` and in `second`, in the order of `second`."""
    partners: dict[int, int] = {}
    for key in _KEYS:
        if len(partners) == min(len(first), len(second)):
            break
        taken = set(partners.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for position, question in enumerate(first):
            if position not in taken:
                waiting[key(question)].append(position)
        for position, question in enumerate(second):
            if position not in partners and (candidates := waiting.get(key(question))):
                partners[position] = candidates.popleft()
    return [(partners[position], position) for position in sorted(partners)]
