"""Writes a lock from passing trials."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import anyio
from anyio.lowlevel import checkpoint

from mcp_qa_eval.core.files import explaining_paths
from mcp_qa_eval.core.json_values import digest
from mcp_qa_eval.core.outputs import one_writer
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.core.variables import Variables, names_in, unfilled
from mcp_qa_eval.proofs.comparison import compare
from mcp_qa_eval.proofs.condensing import condense
from mcp_qa_eval.proofs.derivation import ReadError, omitted_fields
from mcp_qa_eval.proofs.evidence import evidence_of, reference, substitute
from mcp_qa_eval.proofs.lockfile import (
    FORMAT,
    Entry,
    Lock,
    PinnedCall,
    load_lock,
    lock_path,
    value_digest,
    wording,
    write_lock,
)
from mcp_qa_eval.proofs.places import Answer
from mcp_qa_eval.proofs.replaying import SECONDS_APART, Replayed, answer_of, patterns, replay
from mcp_qa_eval.proofs.times import today
from mcp_qa_eval.proofs.volatility import UnstableError

log = logging.getLogger(__name__)

_SHORTEST_FOLLOWED = 3

OpenToolbox = Callable[[], AbstractAsyncContextManager[Toolbox]]


@dataclass(frozen=True)
class _Candidate:
    """A question that was replayed twice, with the pattern of each of its calls."""

    question: Question
    answer: Answer
    first: list[Replayed]
    second: list[Replayed]
    patterns: list[Any]
    variables: Variables
    """The trial's, but for those that differ at each start."""
    followed: Variables


async def pin(
    file: QuestionFile,
    passed: Sequence[tuple[Question, Trial]],
    open_toolbox: OpenToolbox,
    *,
    throwaway: bool,
    ignore: Sequence[str] = (),
    variables: Variables | None = None,
) -> None:
    """Keeps the other questions' entries. On a `SetupError` or `ServerError`, nothing is written.

    `variables` are the target's.
    """
    trials = {question.identity: (question, trial) for question, trial in reversed(passed)}
    variables = variables or {}
    first = await _replay_all(trials, open_toolbox, variables)
    if first:
        await anyio.sleep(SECONDS_APART)
    second = await _replay_all({identity: trials[identity] for identity in first}, open_toolbox, variables)
    advice = "Make the seed the same at every start" if throwaway else "Pin while nothing changes the data"

    @asynccontextmanager
    async def unless_unstable(question: Question) -> AsyncIterator[None]:
        await checkpoint()  # For Ctrl-C.
        try:
            yield
        except (UnstableError, RecursionError) as error:
            log.warning(
                "Question %s is not pinned: %s. %s, list what varies in `lock_ignore`, or write a proof.",
                question.id,
                error,
                advice,
            )

    candidates = []
    for identity in second:
        question, trial = trials[identity]
        async with unless_unstable(question):
            candidates.append(
                _candidate(question, trial, first[identity], second[identity], ignore, variables)
            )
    condensed = await _condense_all(candidates)
    pinned = {}
    for each in candidates:
        async with unless_unstable(each.question):
            pinned[each.question.identity] = _entry(each, [condensed[digest(p)] for p in each.patterns])
    await checkpoint()
    if not pinned:
        log.warning("No question of %s could be pinned, so its lock is as it was.", file.name)
        return
    _add_to_lock(file, pinned)
    log.info("Pinned %s in %s.", count(len(pinned), "question"), lock_path(file.path))


async def _condense_all(candidates: Sequence[_Candidate]) -> dict[str, Any]:
    """By its digest. Each keeps the answers of all the questions that read it, so that they can share it."""
    readers: dict[str, tuple[Any, list[Answer]]] = {}
    for each in candidates:
        for pattern in each.patterns:
            readers.setdefault(digest(pattern), (pattern, []))[1].append(each.answer)
        await checkpoint()
    condensed = {}
    for name, (pattern, answers) in readers.items():
        condensed[name] = condense(pattern, answers)
        await checkpoint()
    return condensed


def _add_to_lock(file: QuestionFile, pinned: dict[str, tuple[Entry, list[PinnedCall]]]) -> None:
    path = lock_path(file.path)
    # Read again here, since another run may have pinned other questions meanwhile.
    with explaining_paths(), one_writer(path, wait=True):
        old = load_lock(file.path)
        entries, calls = (dict(old.questions), dict(old.calls)) if old else ({}, {})
        for identity, (entry, made) in pinned.items():
            calls |= {call.name: call for call in made}
            if identity not in entries or entries[identity].but(pinned_on=entry.pinned_on) != entry:
                entries[identity] = entry
        entries = {
            each.identity: entries[each.identity] for each in file.questions if each.identity in entries
        }
        used = {name: calls[name] for entry in entries.values() for name in entry.calls}
        write_lock(Lock(format=FORMAT, questions=entries, calls=dict(sorted(used.items()))), path)


async def _replay_all(
    trials: dict[str, tuple[Question, Trial]], open_toolbox: OpenToolbox, variables: Variables
) -> dict[str, list[Replayed]]:
    replays: dict[str, list[Replayed]] = {}
    if not trials:
        return replays
    async with open_toolbox() as toolbox:
        for identity, (question, trial) in reversed(trials.items()):
            try:
                replays[identity] = await _replay(trial, toolbox, _followed(question, trial, variables))
            except (ReadError, RecursionError) as error:
                log.warning("Question %s is not pinned: %s", question.id, error)
    return replays


def _followed(question: Question, trial: Trial, variables: Variables) -> dict[str, str]:
    """The trial's variables that the lock holds by name, so that it serves for other values too."""
    used = names_in([question.prompt, question.expected])
    read = [[made.call.arguments, evidence_of(made.result)] for made in trial.exchanges if made.succeeded]

    def can_follow(name: str, value: str) -> bool:
        # A number or a short word stands in results by chance. An answer that spells it out can't follow it.
        is_telling = len(value) >= _SHORTEST_FOLLOWED and any(map(str.isalpha, value))
        is_pinned = unfilled(question.expected, {name: value}) != question.expected
        return name in used and is_telling and not is_pinned

    return {
        name: value
        for name, value in trial.variables.items()
        if (value != variables.get(name) or can_follow(name, value)) and unfilled(read, {name: value}) != read
    }


async def _replay(trial: Trial, toolbox: Toolbox, followed: Variables) -> list[Replayed]:
    if replayed := await replay(trial, toolbox, followed):
        return replayed
    called = ", ".join(dict.fromkeys(made.call.name for made in trial.exchanges if made.succeeded))
    fix = f" If {called} only reads, say so with --reads, which --allow-tool does not." if called else ""
    raise ReadError(f"its trial read nothing through a read-only tool.{fix}")


def _candidate(
    question: Question,
    trial: Trial,
    first: list[Replayed],
    second: list[Replayed],
    ignore: Sequence[str],
    variables: Variables,
) -> _Candidate:
    followed = _followed(question, trial, variables)
    answer = answer_of(question, trial, followed)
    found = list(patterns(answer, first, second, ignore))
    constant = dict(trial.variables.items() & variables.items())
    return _Candidate(question, answer, first, second, found, constant, followed)


def _entry(candidate: _Candidate, results: list[Any]) -> tuple[Entry, list[PinnedCall]]:
    question, given = candidate.question, candidate.answer.text
    calls, has_times = [], False
    references: dict[str, str] = {}
    for ours, theirs, result in zip(candidate.first, candidate.second, results, strict=True):
        call = PinnedCall(
            tool=ours.tool,
            arguments=substitute(ours.arguments, references),
            result=result,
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
        given=given if given and given != question.expected else None,
        follows=tuple(sorted(candidate.followed)),
        fixed={
            name: value_digest(candidate.variables[name])
            for name in names_in([question.prompt, question.expected])
            if name in candidate.variables and name not in candidate.followed
        },
        pinned_on=today() if has_times else None,
        calls=tuple(call.name for call in calls),
    )
    return entry, calls
