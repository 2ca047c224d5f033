"""Makes a trial's reads again, and tells what varies by itself from data that changed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.secrets import redact, redact_data
from mcp_qa_eval.core.tools import Toolbox, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.core.variables import Variables, fill, filled, unfilled
from mcp_qa_eval.proofs.comparison import compare
from mcp_qa_eval.proofs.derivation import Reader
from mcp_qa_eval.proofs.evidence import evidence_of, field_of, leaves, substitute
from mcp_qa_eval.proofs.noise import without_noise
from mcp_qa_eval.proofs.places import Answer
from mcp_qa_eval.proofs.times import follows_the_clock
from mcp_qa_eval.proofs.volatility import UnstableError, generalise, renamings

SECONDS_APART = 1.1
"""Between two replays, so that times given to the second differ."""

_NO_ANSWER = Answer("", "")


@dataclass(frozen=True)
class Replayed:
    tool: str
    schema: JsonObject | None
    arguments: JsonObject
    evidence: Any
    seen: Any
    """What the model was shown."""


async def replay(
    trial: Trial, toolbox: Toolbox, followed: Variables, *, with_failures: bool = False
) -> list[Replayed]:
    """Each read once, with today's ids for the trial's. Raises `ReadError` if one that worked now fails.

    `followed` are some of the trial's variables. Calls get this start's values for them, and what is
    returned holds their names.
    """
    today = values_at(toolbox, followed)
    reader, replayed = Reader(toolbox), []
    made: set[str] = set()
    new_for_old: dict[str, str] = {}
    for exchange in trial.exchanges:
        call, result, tool = exchange.call, exchange.result, toolbox.server.tool(exchange.call.name)
        signature = digest([call.name, call.arguments, result.failed])
        is_wanted = exchange.sent if with_failures else exchange.succeeded
        if not (is_wanted and tool and tool.read_only) or signature in made:
            continue
        made.add(signature)
        arguments = substitute(unfilled(redact_data(call.arguments), followed), new_for_old)
        again = ToolCall(name=call.name, arguments=filled(arguments, today))
        now = await (toolbox.call(again) if result.failed else reader.read(call.name, again.arguments))
        evidence, seen = unfilled(_evidence(now), today), unfilled(_evidence(result), followed)
        # A timing that went from 3 to 5 must not turn a later id 3 into 5.
        new_for_old |= dict(renamings(*(without_noise(each, _NO_ANSWER, ()) for each in (seen, evidence))))
        replayed.append(Replayed(call.name, tool.output_schema, arguments, evidence, seen))
    return replayed


def values_at(toolbox: Toolbox, names: Iterable[str]) -> dict[str, str]:
    variables = toolbox.server.variables
    return {name: variables[name] for name in names if name in variables}


def _evidence(result: ToolResult) -> Any:
    return {"failure": evidence_of(result)} if result.failed else evidence_of(result)


def answer_of(question: Question, trial: Trial, followed: Variables) -> Answer:
    question = fill(question, trial.variables)
    given = redact(trial.answer.strip()) if trial.answer and question.expected else None
    return Answer(*unfilled([given or question.expected or "", question.prompt], followed))


def patterns(
    answer: Answer, first: Sequence[Replayed], second: Sequence[Replayed], ignore: Sequence[str]
) -> Iterator[Any]:
    """For each call, what both replays fit. Raises `UnstableError`."""
    if [each.tool for each in first] != [each.tool for each in second]:
        raise UnstableError("the server's tools differ between two replays")
    for ours, theirs in zip(first, second, strict=True):
        pattern = generalise(*(without_noise(each.evidence, answer, ignore) for each in (ours, theirs)))
        if answer.places(ours.seen) and not answer.places(pattern):
            raise UnstableError(f"{ours.tool} does not give its answer at every replay")
        yield pattern


def saw_the_same(
    answer: Answer,
    first: Sequence[Replayed],
    second: Sequence[Replayed],
    ignore: Sequence[str],
    seen_on: date,
) -> bool:
    """Whether what the model saw differs from today's results only where those differ from each other."""
    readings = []
    try:
        for call, pattern in zip(first, patterns(answer, first, second, ignore), strict=True):
            # To a lock, a field that came or went may be harmless. A model would read it.
            paths = [path for path, _ in leaves(call.seen)]
            found = compare(pattern, call.seen, set(map(field_of, paths)))
            if found.differences or len(paths) != len(list(leaves(call.evidence))):
                return False
            readings += [replace(each, then=each.now, now=each.then) for each in found.readings]
    except (UnstableError, RecursionError):
        return False
    return follows_the_clock(readings, seen_on)
