"""Decides whether a pinned answer is still true, by its proof or by replaying its lock."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import format_path
from mcp_qa_eval.core.question import Match, Proof, Question
from mcp_qa_eval.core.secrets import REDACTED, redact
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import Derivation, Fault, Verification
from mcp_qa_eval.core.variables import fill, filled, unfilled
from mcp_qa_eval.proofs.comparison import Comparison, compare
from mcp_qa_eval.proofs.derivation import Reader, ReadError, derive
from mcp_qa_eval.proofs.evidence import LostIdError, evidence_of, resolve
from mcp_qa_eval.proofs.lockfile import Entry, Lock, value_digest, wording
from mcp_qa_eval.proofs.noise import without_noise
from mcp_qa_eval.proofs.places import Answer, replacement
from mcp_qa_eval.proofs.replaying import values_at
from mcp_qa_eval.proofs.sizes import locked_sizes, size_changes
from mcp_qa_eval.proofs.times import Reading, follows_the_clock
from mcp_qa_eval.proofs.tracing import trace

_DIFFERENCES_SHOWN = 2


async def verify(
    question: Question,
    toolbox: Toolbox,
    *,
    match: Match,
    lock: Lock | None = None,
    ignore: Sequence[str] = (),
    throwaway: bool = False,
) -> Verification:
    """Raises `ServerError`. A proof decides where there is one; a lock then only tells if data changed.

    A `throwaway` is the same at every start, so a call that fails there is broken rather than unlucky.
    """
    question = fill(question, toolbox.server.variables)
    match = question.match or match
    if question.proof is None:
        if lock is None:
            return Verification(status="unproven", reason="it has no proof and no lock")
        return await _by_lock(question, toolbox, lock, match, ignore, throwaway)
    locked = None
    with suppress(ServerError):  # If the outage lasts, the proof raises it too.
        locked = lock and await _by_lock(question, toolbox, lock, match, ignore, throwaway)
    found = _by_proof(question, await derive(question.proof, toolbox), match, throwaway)
    found = _traced(found, question, toolbox)
    if not (locked and locked.changed):
        return found
    # Lists that changed their length are told of apart, and say it better.
    is_told = lock and any(size_changes(found.exchanges, locked_sizes(lock)))
    if found.status == "broken" and locked.status != "broken" and not is_told:
        found = found.but(reason=f"{found.reason.removesuffix('.')}. Since the lock, {locked.reason}")
    return found.but(changed=True)


async def live_answer(proof: Proof, toolbox: Toolbox) -> Derivation:
    """A value that a reply can be held against, or an error. Raises `ServerError`."""
    found = await derive(proof, toolbox)
    if found.broken_premise is not None:
        return Derivation(error=f"the premise no longer holds: {found.broken_premise}")
    error = found.error or _unanswerable(found.value or "")
    return Derivation(error=error) if error else Derivation(value=found.value)


def _unanswerable(value: str) -> str | None:
    if not value.strip():
        return "the value is empty, which no reply can give"
    return "the value holds one of your secrets, which is hidden" if REDACTED in redact(value) else None


def _traced(found: Verification, question: Question, toolbox: Toolbox) -> Verification:
    """Of an answer that holds, a log keeps only a sketch of the calls."""
    if found.status != "holds" or found.by is None:
        return found
    return found.but(exchanges=(), path=trace(found.by, question, found.exchanges, toolbox.server))


def _is_breaking(fault: Fault | None, throwaway: bool) -> bool:
    return fault == "unreachable" or (throwaway and fault == "failed_call")


def _by_proof(question: Question, derivation: Derivation, match: Match, throwaway: bool) -> Verification:
    stale = Verification(status="stale", by="proof", derived=derivation.value, exchanges=derivation.exchanges)
    if derivation.broken_premise is not None:
        return stale.but(reason=f"the premise no longer holds: {derivation.broken_premise}")
    if derivation.value is None:
        return stale.but(
            status="broken" if _is_breaking(derivation.fault, throwaway) else "error", reason=derivation.error
        )
    if question.live:
        why = _unanswerable(derivation.value)
        return stale.but(status="error", reason=why) if why else stale.but(status="holds", exchanges=())
    if question.expected is None:
        return stale.but(status="unproven", reason="it has no pinned answer")
    verdict = match_answer(question.expected, derivation.value, match)
    if verdict.outcome == "pass":
        return stale.but(status="holds")
    if verdict.outcome == "error":
        return stale.but(status="error", reason=verdict.reason)
    if REDACTED in redact(question.expected):
        return stale.but(
            status="error", reason="its answer holds one of your secrets, which is hidden in results"
        )
    note = f" ({verdict.reason})" if verdict.near_miss else ""
    as_number = match_answer(question.expected, derivation.value, Match(kind="number"))
    if derivation.is_number and as_number.outcome == "pass":
        note = ', which is the same number: give the question match="number"'
    return stale.but(reason=f'the proof now derives "{shorten(derivation.value)}"{note}')


async def _by_lock(
    question: Question,
    toolbox: Toolbox,
    lock: Lock,
    match: Match,
    ignore: Sequence[str],
    throwaway: bool,
) -> Verification:
    entry, written = lock.questions.get(question.identity), question.as_written
    if entry is None:
        return Verification(
            status="unproven", reason="it is not in the lock: it is new or edited, or did not pass"
        )
    if entry.question != wording(written.prompt):
        return Verification(
            status="unproven", by="lock", reason="the question was edited after it was pinned"
        )
    if entry.answer != (written.expected and wording(written.expected)):
        reason = f'the answer was edited after it was pinned as "{shorten(entry.answer or "")}"'
        return Verification(status="unproven", by="lock", reason=reason)
    variables = toolbox.server.variables
    differing = [name for name, then in entry.fixed.items() if value_digest(variables.get(name, "")) != then]
    if differing := differing + [name for name in entry.follows if name not in variables]:
        reason = f"it was pinned with another value of {{{{{differing[0]}}}}}"
        return Verification(status="unproven", by="lock", reason=reason)
    reader = Reader(toolbox)
    try:
        verification = await _replay(question, entry, lock, reader, match, ignore, throwaway)
    except ReadError as error:
        is_broken = _is_breaking(error.fault, throwaway)
        verification = Verification(
            status="broken" if is_broken else "error", reason=str(error), changed=is_broken
        )
    except RecursionError:
        verification = Verification(status="error", reason="a result is nested too deeply to be read")
    return _traced(verification.but(by="lock", exchanges=tuple(reader.exchanges)), question, toolbox)


async def _replay(
    question: Question,
    entry: Entry,
    lock: Lock,
    reader: Reader,
    match: Match,
    ignore: Sequence[str],
    throwaway: bool,
) -> Verification:
    followed = values_at(reader, entry.follows)
    prompt, expected = unfilled([question.prompt, question.expected], followed)
    answers = [Answer(text, prompt) for text in (expected, entry.given) if text]
    parts: dict[str, dict[str, str]] = {}
    readings: list[Reading] = []
    differences: list[str] = []
    stale = None
    emptied = ""
    is_still_there = False
    for name in entry.calls:
        call = lock.calls[name]
        try:
            arguments = filled(resolve(call.arguments, parts), followed)
            actual = unfilled(evidence_of(await reader.read(call.tool, arguments)), followed)
        except LostIdError as error:
            differences.append(str(error))
            continue
        found = compare(call.result, actual, call.omitted)
        parts[name] = found.parts
        # The lock may be older than the target's `lock_ignore`.
        pattern = without_noise(call.result, answers[-1], ignore) if answers else call.result
        found = found if pattern == call.result else compare(pattern, actual, call.omitted)
        readings += found.readings
        differences += (f"in {call.tool}, {difference}" for difference in found.differences)
        for answer in answers:
            is_still_there |= bool(answer.places(actual))
            if _was_in_an_emptied_list(answer, pattern, found):
                emptied = call.tool
            replaced = filled(replacement(answer, pattern, actual, found), followed)
            if replaced and _is_another_answer(question.expected or "", replaced[1], match):
                place, value = format_path(replaced[0]) or "the result", replaced[1]
                reason = f'"{shorten(value)}" now stands where the answer stood: {place} of {call.tool}'
                stale = Verification(status="stale", derived=value, reason=reason, changed=True)
    if not follows_the_clock(readings, entry.pinned_on):
        differences += (
            f"{format_path(each.path)} was {each.then}, and is now {each.now}"
            for each in readings
            if each.shift
        )
    if stale or not differences:
        return stale or Verification(status="holds")
    if emptied and not is_still_there and throwaway:  # Live data may run out.
        return Verification(
            status="broken", reason=f"the list of {emptied} that held the answer is empty", changed=True
        )
    return Verification(status="unproven", reason=_in_short(differences), changed=True)


def _was_in_an_emptied_list(answer: Answer, pattern: Any, found: Comparison) -> bool:
    empty = [path for path, items in found.lists.items() if not items]
    return bool(empty) and any(
        place[: len(path)] == path for place in answer.places(pattern) for path in empty
    )


def _is_another_answer(expected: str, value: str, match: Match) -> bool:
    verdict = match_answer(expected, value, match)
    return verdict.outcome == "fail" and not verdict.near_miss


def _in_short(differences: list[str]) -> str:
    rest = len(differences) - _DIFFERENCES_SHOWN
    more = [f"and {count(rest, 'more difference')}"] if rest > 0 else []
    return "the evidence has changed: " + "; ".join(differences[:_DIFFERENCES_SHOWN] + more)
