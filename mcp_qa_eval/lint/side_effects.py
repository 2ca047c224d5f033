"""Finds tools that are marked read-only but change something, by comparing reads around their calls."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import anyio

from mcp_qa_eval.client.wrappers import Wrapper
from mcp_qa_eval.core.json_values import format_path
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Toolbox, ToolCall, ToolResult
from mcp_qa_eval.lint.contract import may_write
from mcp_qa_eval.proofs.evidence import Path, evidence_of, key_of
from mcp_qa_eval.proofs.times import TIMES
from mcp_qa_eval.proofs.volatility import is_rate_limit, is_volatile

_ONE_NUMBER = re.compile(r"(\D*)(\d{1,15})(\D*)")


_WATCHED_PER_TOOL = 2
_CONTROLS = 8
_REPEATS = 8
_COUNTED = 4
_SLOW_SECONDS = 3


class Place(NamedTuple):
    path: Path
    part: int | str = ""
    """A word's position in a text, or `length` for a list."""


Reading = dict[Place, str]


def reading_of(result: ToolResult) -> Reading:
    """A result as separate values, without those that change by themselves."""
    try:
        return dict(_values(evidence_of(result), ()))
    except RecursionError:
        return {}


def _values(value: Any, path: Path) -> Iterator[tuple[Place, str]]:
    if is_rate_limit(key_of(path)):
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
    where = format_path(place.path) or "the result"
    return f"{'the length of ' if place.part == 'length' else ''}{where} went {' → '.join(stages[:3])}"


@dataclass
class _Control:
    """A read that is made before and after another, to see whether that one changed anything."""

    call: ToolCall
    noise: set[Place] = field(default_factory=set)
    """Where its result changes with no other call in between."""


class Watcher(Wrapper):
    """A toolbox that watches each tool's first calls, since some changes happen only once.

    Its calls must be made one at a time, so that a change can be traced to one tool.
    """

    def __init__(self, toolbox: Toolbox, pause: float) -> None:
        super().__init__(toolbox)
        self.writers: dict[str, str] = {}
        """The evidence against each tool that changed something."""
        self.watched: set[str] = set()
        self._pause = pause
        self._tried: list[ToolCall] = []
        self._controls: list[_Control] = []

    async def call(self, call: ToolCall) -> ToolResult:
        alike = [tried for tried in self._tried if tried.name == call.name]
        tool = self.server.tool(call.name)
        if (
            (tool and may_write(tool))
            or call in alike
            or len(alike) >= _WATCHED_PER_TOOL
            or call.name in self.writers
        ):
            return await self.inner.call(call)
        self._tried.append(call)
        controls = self._controls_for(call)
        before = [await self._read(control.call) for control in controls]
        started = time.monotonic()
        result = await self.inner.call(call)
        if result.failed:
            return result
        readings = [reading_of(result)]
        is_quick = time.monotonic() - started < _SLOW_SECONDS
        if is_quick:
            await self._repeat(call, readings)
        after = [await self._read(control.call) for control in controls]
        others = [control.call for control in controls]
        for control, *pair in zip(controls, before, after, strict=True):
            await self._trace_change(control, pair, [call, *others], latest=call)
        if is_quick and call.name not in self.writers:
            control = _Control(call, changed(*readings))
            await self._trace_change(control, [readings[-1], await self._read(call)], others)
            self._controls.append(control)
        self.watched.add(call.name)
        return result

    def _controls_for(self, call: ToolCall) -> list[_Control]:
        """A change most likely shows in a listing, or in a tool of a similar name."""

        def nearness(control: _Control) -> float:
            return SequenceMatcher(None, call.name, control.call.name).ratio() + (not control.call.arguments)

        harmless = (control for control in self._controls if control.call.name not in self.writers)
        return sorted(harmless, key=nearness, reverse=True)[:_CONTROLS]

    async def _read(self, call: ToolCall) -> Reading:
        return reading_of(await self.inner.call(call))

    async def _repeat(self, call: ToolCall, readings: list[Reading]) -> None:
        """Report a tool whose repeated calls raise a counter or drain a queue. Adds to `readings`."""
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
                    self._report(call, f"Each call changes its result: {describe(counting, readings)}.")
                    return
            if settled := {place for place in places if settles(history(place, readings))}:
                if still := await self._still(call, readings[-1], settled):
                    self._report(
                        call, f"Calling it changed its result for good: {describe(still, readings)}."
                    )
                    return
                places -= settled

    async def _still(self, call: ToolCall, last: Reading, places: set[Place]) -> set[Place]:
        """The places that stay the same over more calls and a pause."""
        for repeat in range(1, _REPEATS + 1):
            if not places:
                break
            if repeat == _REPEATS:
                await anyio.sleep(self._pause)
            places = places - changed(last, await self._read(call))
        return places

    async def _trace_change(
        self,
        control: _Control,
        pair: list[Reading],
        suspects: list[ToolCall],
        latest: ToolCall | None = None,
    ) -> None:
        """Find the call that changed the control's result. If none does it again, blame `latest`."""
        places = changed(*pair) - control.noise
        if not places or any(suspect.name in self.writers for suspect in suspects):
            return
        last = await self._read(control.call)
        still = await self._still(control.call, last, places)
        control.noise |= places - still
        if not still:
            return
        for suspect in suspects:
            await self.inner.call(suspect)
            if still & changed(last, await self._read(control.call)):
                break
        else:
            if latest is None:
                return
            suspect = latest
        self._report(
            suspect, f"Calling it changed what {control.call.name} returns: {describe(still, pair)}."
        )

    def _report(self, call: ToolCall, message: str) -> None:
        self.writers.setdefault(call.name, message)
