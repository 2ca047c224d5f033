"""A result as separate values, without those that change by themselves."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import anyio

from mcp_qa_eval.core.json_values import spell_path
from mcp_qa_eval.core.text import shorten, words_of
from mcp_qa_eval.core.tools import Toolbox, ToolCall, ToolResult
from mcp_qa_eval.lint.audit_findings import Finding
from mcp_qa_eval.proofs.evidence import Path, evidence_of, key_of
from mcp_qa_eval.proofs.times import TIMES, moment

_ABOUT_THE_CALL = re.compile(
    r"\b(?:took|elapsed|uptime|latency|duration|ms|seconds|timestamp|clock|cached?|nonce|cursor|token|etag"
    r"|(?:request|trace|correlation|response|call) id)\b"
)
_ABOUT_THE_CALLER = re.compile(r"\b(?:rate ?limits?|quota)\b")
_ONE_NUMBER = re.compile(r"(\D*)(\d{1,15})(\D*)")

READ_WRITES = "read-only-writes"

_WATCHED_PER_TOOL = 2
_WITNESSES = 8
_REPEATS = 8
_COUNTED = 4
_SLOW_SECONDS = 3


class Place(NamedTuple):
    path: Path
    part: int | str = ""
    """A word's position in a text, or `length` for a list."""


Reading = dict[Place, str]


def is_volatile(label: str, value: Any) -> bool:
    """A time, or something that describes the call rather than the data."""
    return bool(moment(value) or _ABOUT_THE_CALL.search(" ".join(words_of(label))))


def reading_of(result: ToolResult) -> Reading:
    try:
        return dict(_values(evidence_of(result), ()))
    except RecursionError:
        return {}


def _values(value: Any, path: Path) -> Iterator[tuple[Place, str]]:
    if _ABOUT_THE_CALLER.search(" ".join(words_of(key_of(path)))):
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _values(item, (*path, key))
    elif isinstance(value, list):
        yield Place(path, "length"), str(len(value))
        for index, item in enumerate(value):
            yield from _values(item, (*path, index))
    elif not is_volatile(key_of(path), value):
        words = TIMES.sub("", str(value)).split()
        for index, word in enumerate(words):
            yield Place(path, index), "" if _is_volatile_word(words, index) else word


def _is_volatile_word(words: list[str], index: int) -> bool:
    number = re.search(r"\d+", words[index])
    return bool(number and is_volatile(" ".join(words[max(index - 2, 0) : index + 2]), int(number[0][:20])))


def changed(*readings: Reading) -> set[Place]:
    first, *others = readings
    return {place for other in others for place, _ in first.items() ^ other.items()}


def history(place: Place, readings: Sequence[Reading]) -> list[str]:
    return [reading.get(place, "nothing") for reading in readings]


def counts(values: Sequence[str]) -> bool:
    """Whether they are one number that moves by the same step every time."""
    parts = [found for value in values if (found := _ONE_NUMBER.fullmatch(value))]
    steps = {int(later[2]) - int(earlier[2]) for earlier, later in pairwise(parts)}
    return len(parts) == len(values) and len(steps) == 1 and steps != {0}


def settles(values: Sequence[str]) -> bool:
    """Whether they changed, never went back, and have now stopped."""
    stages = [value for value, _ in groupby(values)]
    return len(stages) == len(set(stages)) > 1 and values[-1] == values[-2]


def describe(places: set[Place], readings: Sequence[Reading]) -> str:
    """The plainest of the changes, as in `views went 3 → 4 → 5`."""
    place = min(places, key=lambda place: (place.part != "length", len(place.path), str(place)))
    stages = [shorten(value, 30) for value, _ in groupby(history(place, readings))]
    where = spell_path(place.path) or "the result"
    return f"{'the length of ' if place.part == 'length' else ''}{where} went {' → '.join(stages[:3])}"


@dataclass
class _Witness:
    """A read that is made before and after another, to see whether that one changed anything."""

    call: ToolCall
    noise: set[Place] = field(default_factory=set)
    """Where its result changes with no other call in between."""


class Watcher:
    """A toolbox that watches each tool's first calls, since some changes happen only once.

    Its calls must be made one at a time, or a change could not be laid at one tool's door.
    """

    def __init__(self, toolbox: Toolbox, pause: float) -> None:
        self.server = toolbox.server
        self.findings: dict[str, Finding] = {}
        self.watched: set[str] = set()
        self._toolbox = toolbox
        self._pause = pause
        self._tried: list[ToolCall] = []
        self._witnesses: list[_Witness] = []

    async def call(self, call: ToolCall) -> ToolResult:
        alike = [tried for tried in self._tried if tried.name == call.name]
        if call in alike or len(alike) >= _WATCHED_PER_TOOL or call.name in self.findings:
            return await self._toolbox.call(call)
        self._tried.append(call)
        witnesses = self._witnesses_for(call)
        before = [await self._read(witness.call) for witness in witnesses]
        started = time.monotonic()
        result = await self._toolbox.call(call)
        if result.is_error:
            return result
        readings = [reading_of(result)]
        is_quick = time.monotonic() - started < _SLOW_SECONDS
        if is_quick:
            await self._repeat(call, readings)
        after = [await self._read(witness.call) for witness in witnesses]
        others = [witness.call for witness in witnesses]
        for witness, *pair in zip(witnesses, before, after, strict=True):
            await self._explain(witness, pair, [call, *others], newcomer=call)
        if is_quick and call.name not in self.findings:
            witness = _Witness(call, changed(*readings))
            await self._explain(witness, [readings[-1], await self._read(call)], others)
            self._witnesses.append(witness)
        self.watched.add(call.name)
        return result

    def _witnesses_for(self, call: ToolCall) -> list[_Witness]:
        """A change most likely shows in a listing, or in a tool of a similar name."""

        def nearness(witness: _Witness) -> float:
            return SequenceMatcher(None, call.name, witness.call.name).ratio() + (not witness.call.arguments)

        innocent = (witness for witness in self._witnesses if witness.call.name not in self.findings)
        return sorted(innocent, key=nearness, reverse=True)[:_WITNESSES]

    async def _read(self, call: ToolCall) -> Reading:
        return reading_of(await self._toolbox.call(call))

    async def _repeat(self, call: ToolCall, readings: list[Reading]) -> None:
        """Convicts a tool whose own result counts its calls, or runs out. Adds to `readings`."""
        readings.append(await self._read(call))
        places = changed(*readings)
        while places and len(readings) < _REPEATS:
            readings.append(await self._read(call))
            counting = {place for place in places if counts(history(place, readings))}
            if counting and len(readings) == _COUNTED:
                # A counter takes one more step over a pause, where a clock takes many.
                await anyio.sleep(self._pause)
                readings.append(await self._read(call))
                if counting := {place for place in counting if counts(history(place, readings))}:
                    self._convict(call, f"Each call changes its result: {describe(counting, readings)}.")
                    return
            if settled := {place for place in places if settles(history(place, readings))}:
                if still := await self._still(call, readings[-1], settled):
                    self._convict(
                        call, f"Calling it changed its result for good: {describe(still, readings)}."
                    )
                    return
                places -= settled

    async def _still(self, call: ToolCall, last: Reading, places: set[Place]) -> set[Place]:
        """Those of the places that neither repeats nor time will move."""
        for repeat in range(1, _REPEATS + 1):
            if not places:
                break
            if repeat == _REPEATS:
                await anyio.sleep(self._pause)
            places = places - changed(last, await self._read(call))
        return places

    async def _explain(
        self,
        witness: _Witness,
        pair: list[Reading],
        suspects: list[ToolCall],
        newcomer: ToolCall | None = None,
    ) -> None:
        """Find who changed the witness's result. A change that can't be repeated is the newcomer's."""
        places = changed(*pair) - witness.noise
        if not places or any(suspect.name in self.findings for suspect in suspects):
            return
        last = await self._read(witness.call)
        still = await self._still(witness.call, last, places)
        witness.noise |= places - still
        if not still:
            return
        for suspect in suspects:
            await self._toolbox.call(suspect)
            if still & changed(last, await self._read(witness.call)):
                break
        else:
            if newcomer is None:
                return
            suspect = newcomer
        self._convict(
            suspect, f"Calling it changed what {witness.call.name} returns: {describe(still, pair)}."
        )

    def _convict(self, call: ToolCall, message: str) -> None:
        self.findings.setdefault(call.name, Finding(READ_WRITES, "error", call.name, message))
