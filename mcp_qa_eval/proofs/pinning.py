"""Writes a lock from passing trials, short and free of secrets."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.secrets import (
    is_password_name,
    is_secret_name,
    mask_possible_credentials,
    redact,
    redact_data,
)
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.proofs.comparison import compare
from mcp_qa_eval.proofs.derivation import Reader, ReadError, omitted_fields
from mcp_qa_eval.proofs.evidence import ANY_KEYS, ANY_ORDER, evidence_of, reference, substitute
from mcp_qa_eval.proofs.lockfile import (
    FORMAT,
    Entry,
    Lock,
    PinnedCall,
    load_lock,
    lock_path,
    wording,
    write_lock,
)
from mcp_qa_eval.proofs.places import CONTEXT, Answer
from mcp_qa_eval.proofs.templates import ANY_WORD, ANY_WORDS, digested, has_marks
from mcp_qa_eval.proofs.times import today
from mcp_qa_eval.proofs.volatility import UnstableError, generalise, renamings

log = logging.getLogger(__name__)

SECONDS_APART = 1.1
"""So that times given to the second differ."""

OpenToolbox = Callable[[], AbstractAsyncContextManager[Toolbox]]

LONG = 100

_OPENING = 40


@dataclass(frozen=True)
class _Replayed:
    tool: str
    schema: JsonObject | None
    arguments: JsonObject
    evidence: Any
    seen: Any
    """What the model was shown."""


async def pin(
    file: QuestionFile,
    passed: Sequence[tuple[Question, Trial]],
    open_toolbox: OpenToolbox,
    *,
    throwaway: bool,
) -> Path:
    """Keeps the other questions' entries. On a `SetupError` or `ServerError`, nothing is written."""
    old = load_lock(file.path)
    entries, calls = (dict(old.questions), dict(old.calls)) if old else ({}, {})
    trials = {question.identity: (question, trial) for question, trial in reversed(passed)}
    questions = {question.identity: question for question in file.questions}
    answers = [Answer(question.expected, question.prompt) for question in file.questions if question.expected]

    first = await _replay_all(trials, open_toolbox)
    if first:
        await anyio.sleep(SECONDS_APART)
    second = await _replay_all({identity: trials[identity] for identity in first}, open_toolbox)
    for identity in second:
        question, trial = trials[identity]
        try:
            entry, pinned = _entry(question, trial, first[identity], second[identity], answers)
        except (UnstableError, RecursionError) as error:
            advice = (
                "Make the seed the same at every start" if throwaway else "Pin while nothing changes the data"
            )
            log.warning("Question %s is not pinned: %s. %s, or write a proof.", question.id, error, advice)
            continue
        calls |= {call.name: call for call in pinned}
        if identity not in entries or entries[identity].but(pinned_on=entry.pinned_on) != entry:
            entries[identity] = entry

    entries = {identity: entries[identity] for identity in questions if identity in entries}
    used = {name: calls[name] for entry in entries.values() for name in entry.calls}
    path = lock_path(file.path)
    write_lock(Lock(format=FORMAT, questions=entries, calls=dict(sorted(used.items()))), path)
    return path


async def _replay_all(
    trials: dict[str, tuple[Question, Trial]], open_toolbox: OpenToolbox
) -> dict[str, list[_Replayed]]:
    replays: dict[str, list[_Replayed]] = {}
    if not trials:
        return replays
    async with open_toolbox() as toolbox:
        for identity, (question, trial) in reversed(trials.items()):
            try:
                replays[identity] = await _replay(trial, toolbox)
            except (ReadError, RecursionError) as error:
                log.warning("Question %s is not pinned: %s", question.id, error)
    return replays


async def _replay(trial: Trial, toolbox: Toolbox) -> list[_Replayed]:
    reader, replayed = Reader(toolbox), []
    made: set[str] = set()
    new_for_old: dict[str, str] = {}
    for exchange in trial.exchanges:
        call, result, tool = exchange.call, exchange.result, toolbox.server.tool(exchange.call.name)
        signature = digest([call.name, call.arguments])
        if result.refused or result.is_error or not tool or not tool.read_only or signature in made:
            continue
        made.add(signature)
        arguments = substitute(redact_data(call.arguments), new_for_old)
        evidence, seen = evidence_of(await reader.read(call.name, arguments)), evidence_of(result)
        new_for_old |= dict(renamings(seen, evidence))
        replayed.append(_Replayed(call.name, tool.output_schema, arguments, evidence, seen))
    if not replayed:
        raise ReadError("its trial read nothing through a read-only tool.")
    return replayed


def _entry(
    question: Question, trial: Trial, first: list[_Replayed], second: list[_Replayed], answers: list[Answer]
) -> tuple[Entry, list[PinnedCall]]:
    if [each.tool for each in first] != [each.tool for each in second]:
        raise UnstableError("the server's tools differ between two replays")
    given = redact(trial.answer.strip()) if trial.answer and question.expected else None
    answer = Answer(given or question.expected or "", question.prompt)
    calls, has_times = [], False
    references: dict[str, str] = {}
    for ours, theirs in zip(first, second, strict=True):
        pattern = generalise(ours.evidence, theirs.evidence)
        if answer.places(ours.seen) and not answer.places(pattern):
            raise UnstableError(f"{ours.tool} does not give its answer at every replay")
        call = PinnedCall(
            tool=ours.tool,
            arguments=substitute(ours.arguments, references),
            result=condense(pattern, [*answers, answer]),
            omitted=omitted_fields(ours.evidence, ours.schema),
        )
        found, again = compare(call.result, ours.evidence), compare(call.result, theirs.evidence)
        if differences := found.differences + again.differences:
            raise UnstableError(f"between two replays of {ours.tool}, {differences[0]}")
        name = call.name
        references = {part: reference(name, at) for at, part in reversed(found.parts.items())} | references
        has_times |= bool(found.readings)
        calls.append(call)
    entry = Entry(
        question=wording(question.prompt),
        answer=question.expected and wording(question.expected),
        given=given if given != question.expected else None,
        pinned_on=today() if has_times else None,
        calls=tuple(call.name for call in calls),
    )
    return entry, calls


def condense(pattern: Any, answers: Sequence[Answer], key: str = "") -> Any:
    match pattern:
        case dict():
            return {
                name: condense(value, answers, key if name in (ANY_ORDER, ANY_KEYS) else name)
                for name, value in pattern.items()
            }
        case list():
            return [condense(item, answers, key) for item in pattern]
        case str() if pattern:
            return _condensed_text(pattern, answers, key)
    return pattern


def _condensed_text(text: str, answers: Sequence[Answer], key: str) -> str:
    if is_password_name(key) and "\n" not in text:
        # Not even a digest, against which guesses could be tried.
        return ANY_WORDS
    shown = mask_possible_credentials(text, ANY_WORD)
    if has_marks(text):
        return shown
    if is_secret_name(key) and not any(answer.equals(text) for answer in answers):
        return digested(text)
    if len(text) <= LONG or any(answer.equals(text) for answer in answers):
        return shown
    return digested(text, _excerpt(shown, answers))


def _excerpt(text: str, answers: Sequence[Answer]) -> str:
    """What surrounds each answer; failing that, the opening, so that a reviewer can tell what it is."""
    margin = CONTEXT + 8
    spans: list[list[int]] = []
    for start, end in sorted(found.span() for answer in answers for found in answer.mentions(text))[:8]:
        if spans and start - margin <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end + margin)
        else:
            spans.append([max(start - margin, 0), end + margin])
    spans = spans or [[0, _OPENING]]
    return "…" * (spans[0][0] > 0) + "".join(
        text[start:end] + "…" * (end < len(text)) for start, end in spans
    )
