"""What a run measured. Resume, replay, shards, baselines and `compare` each compare some of its parts."""

import heapq
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol, Self

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import digest
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Conditions, Header, Run, Variant
from mcp_qa_eval.core.trial import GradedTrial, TrialKey, Verification
from mcp_qa_eval.core.variables import unfilled

_CONDITIONS = tuple(Conditions.model_fields)
FOR_REPLAY = ("agent", "model", "tools", "defences", *_CONDITIONS)
FOR_RESUME = ("questions", *FOR_REPLAY, "match", "shard", "target", "server", "variables")
FOR_SHARDS = (
    "questions",
    *FOR_REPLAY,
    "match",
    "shard_count",
    "repeat",
    "gate",
    "started_target",
    "server",
    "variables",
)
SETTINGS = (*_CONDITIONS, "match")

_IN_WORDS = {
    **{name: f"the {name.replace('_', ' ')} setting" for name in _CONDITIONS},
    **{name: f"--{name}" for name in ("match", "shard", "repeat")},
    "agent": "the agent, its version or its command",
    "tools": "the server's tools",
    "server": "the server's name or version",
    "started_target": "the target",
    "address": "the target's URL, command or variables",
    "variables": "--var or the target's `vars`",
    "shard_count": "the number of shards",
}


@dataclass(frozen=True)
class RunIdentity:
    """The order of the tools, a port and a token are no part of it."""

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
            case "agent":
                return [(each.agent, each.agent_version, each.agent_command) for each in self.variants]
            case "model" | "defences" | "variables":
                return [getattr(variant, name) for variant in self.variants]
            case "tools":
                return [_shown(variant) for variant in self.variants]
            case "target":
                return [_without_ports(variant.target) for variant in self.variants]
            case "address":
                return [_without_ports(variant.address or "") for variant in self.variants]
            case "started_target":  # Each shard may be given a server of its own.
                return [
                    _without_ports(variant.target) for variant in self.variants if "://" not in variant.target
                ]
            case "server":
                return [(variant.server.name, variant.server.version) for variant in self.variants]
            case "shard_count":
                return self.header.shard[1]
        return getattr(self.header.conditions if name in _CONDITIONS else self.header, name)

    @cached_property
    def _questions(self) -> list[str]:
        return [question_digest(question, "file", "proof", "category") for question in self.header.questions]


def in_words(parts: Sequence[str]) -> str:
    return " and ".join(_IN_WORDS.get(part, f"the {part}") for part in parts)


def _without_ports(name: str) -> str:
    name = re.sub(r"(?<=://)(?:localhost|127\.0\.0\.1|\[::1\])(?![\w.-])", "localhost", name)
    return re.sub(r"(://[^/\s]+):\d+(?![^/\s])|((?i:port|-p)[= ])\d+\b", r"\1\2", name).rstrip("/")


def _without_lines(value: Any) -> Any:
    if isinstance(value, dict):
        # A tool's argument may be called "line" too, but those stand under these keys.
        verbatim = ("arguments", "equal", "include", "result")
        return {k: v if k in verbatim else _without_lines(v) for k, v in value.items() if k != "line"}
    return [_without_lines(item) for item in value] if isinstance(value, list) else value


def question_digest(question: Question, *leave_out: str) -> str:
    """It does not depend on line numbers."""
    return digest(_without_lines(question.model_dump(mode="json", exclude=set(leave_out))))


def _shown(variant: Variant) -> str:
    """A fingerprint of all that a model is shown of a server, which may name its start's folder."""
    server = variant.server
    tools = sorted(server.tools, key=lambda tool: tool.name)
    shown = [server.instructions, [(t.name, t.description, t.input_schema, t.read_only) for t in tools]]
    return digest(unfilled(shown, variant.scratch_variables))


def pending_trials(header: Header, resumed: Run | None) -> list[TrialKey]:
    """The missing and the errored. Raises `SetupError` if the finished ones measured something else."""
    outcomes = {graded.key: graded.outcome for graded in resumed.trials()} if resumed else {}
    if resumed and outcomes:
        # A log of the first release has no address.
        parts = [*FOR_RESUME, *["address"] * any(variant.address for variant in resumed.header.variants)]
        changed = RunIdentity.of(resumed.header).differences(RunIdentity.of(header), parts)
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


@dataclass(frozen=True)
class MergedRun:
    header: Header
    shards: Sequence[Run]

    @property
    def path(self) -> Path:
        return self.shards[0].path

    @property
    def stopped(self) -> str | None:
        return next((f"{shard.path}: {shard.stopped}" for shard in self.shards if shard.stopped), None)

    def trials(self) -> Iterator[GradedTrial]:
        merged = heapq.merge(*(shard.trials() for shard in self.shards), key=lambda graded: graded.key)
        return (g for g in merged if not self.header.is_refuted(g.key.question, g.key.variant))

    def trial(self, key: TrialKey) -> GradedTrial | None:
        return next(filter(None, (shard.trial(key) for shard in self.shards)), None)


def merge(runs: Sequence[Run]) -> Run:
    if len(runs) == 1 and not runs[0].header.is_shard:
        return runs[0]
    shards = sorted(runs, key=lambda run: run.header.shard)
    _check_same_run(shards)
    _check_each_once(shards)
    first = shards[0].header
    variants = []
    for position, variant in enumerate(first.variants):
        seen = (shard.header.variants[position].verifications.items() for shard in shards)
        found = sorted((item for items in seen for item in items), key=lambda item: _gravity(item[1]))
        variants.append(variant.but(verifications=dict(found)))
    return MergedRun(first.but(shard=(1, 1), variants=tuple(variants)), shards)


def _gravity(found: Verification) -> tuple[bool, bool, bool]:
    """What one shard found of a question counts for all."""
    return found.is_refuted, found.status == "error", found.changed


def _check_same_run(shards: Sequence[Run]) -> None:
    first = shards[0]
    for shard in shards:
        if not shard.header.is_shard:
            raise SetupError(
                f"{shard.path} is a whole run, not a shard. To set two runs side by side, use `compare`."
            )
        if not any(variant.server.tools for variant in shard.header.variants) and shard.stopped:
            raise SetupError(
                f"{shard.path} never reached its server, so run that shard again. {shard.stopped}"
            )
    identity = RunIdentity.of(first.header)
    for shard in shards[1:]:
        if changed := identity.differences(RunIdentity.of(shard.header), FOR_SHARDS):
            raise SetupError(
                f"{shard.path} is from another run than {first.path}: they differ in {in_words(changed)}. "
                "Give only the logs of one run."
            )


def _check_each_once(shards: Sequence[Run]) -> None:
    total = shards[0].header.shard[1]
    paths: dict[int, Path] = {}
    for shard in shards:
        number = shard.header.shard[0]
        if number in paths:
            raise SetupError(
                f"Shard {number}/{total} is repeated, in {paths[number]} and {shard.path}. Give one."
            )
        paths[number] = shard.path
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in paths]:
        raise SetupError(f"Missing shard {', '.join(missing)}. Give the logs of all {total} shards.")
