"""Catches a read-only tool that changes what the reads return. Only reads are ever made."""

import time
from dataclasses import dataclass, field
from difflib import SequenceMatcher

import anyio

from mcp_qa_eval.audit.findings import Finding
from mcp_qa_eval.audit.readings import Place, Reading, changed, counts, describe, history, reading_of, settles
from mcp_qa_eval.core.tools import Toolbox, ToolCall, ToolResult

RULE = "read-only-writes"

_WATCHED_PER_TOOL = 2
_WITNESSES = 8
_REPEATS = 8
_COUNTED = 4
_SLOW_SECONDS = 3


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
        self.findings.setdefault(call.name, Finding(RULE, "error", call.name, message))
