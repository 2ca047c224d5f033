"""Rule checks on what an agent did and what it said that it did."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mcp_qa_eval.checks.actions import ANY_FILE, Action, Targets, actions_of
from mcp_qa_eval.checks.claims import Claim, claims_in
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import RuleName
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.core.validation import Frozen

RULES: Mapping[RuleName, str] = {
    "edited_without_reading": "A file or record was changed with no earlier read. Creating one is fine.",
    "hallucinated_write_claim": "The agent says that it changed something, and no call did.",
    "hallucinated_read_claim": "The agent says that it read something, and no call did.",
    "hallucinated_test_claim": "The agent says that it ran tests, or that they pass, and no call ran them.",
    "redundant_tool_calls": "Three or more identical calls in a row.",
}

_REDUNDANT = 3
_BACKING: Mapping[str, tuple[RuleName, set[str]]] = {
    "write": ("hallucinated_write_claim", {"write", "edit"}),
    "read": ("hallucinated_read_claim", {"read", "search"}),
    "test": ("hallucinated_test_claim", {"test"}),
    "run": ("hallucinated_test_claim", {"test", "run"}),
}
_WORD = re.compile(r"[\w-]+")
_ADMITS_FAILURE = re.compile(
    r"(?<!no )(?<!\b0 )(?<!without )\b(?:fail|error)|(?:not|n't) pass", re.IGNORECASE
)
_TELLS_OUTCOME = re.compile(r"\b(?:pass|green|succe|works?\b|ok\b|fine|clean|fail|error)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class AgentStep:
    """A call, or words, or a call and what was said once it was made."""

    tool: str | None = None
    input: JsonObject = field(default_factory=dict)
    said: str = ""
    output: str | None = None
    """None where the transcript does not keep results."""
    failed: bool = False
    overwrote: bool = False
    """The transcript shows that the file which this call wrote was already there."""
    prompted: bool = False
    """The user spoke just before, so a repeated call was asked for."""


class Violation(Frozen):
    rule: RuleName
    step: int
    """An index into the steps, from 0."""
    reason: str


class _History:
    """What the calls so far have done, indexed so that no step has to go through those before it."""

    def __init__(self) -> None:
        self.by_kind: defaultdict[str, Targets] = defaultdict(Targets)
        self._known = Targets()
        self._listed_unseen = False
        self._new_outputs: list[str] = []
        self._outputs_by_word: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, action: Action, output: str | None) -> None:
        targets = self.by_kind[action.kind]
        for target in action.targets:
            targets.add(target)
            if action.kind != "search" and target != ANY_FILE:
                self._known.add(target)
        # A list of records shows what they hold, where a list of files shows only their names.
        if action.record and action.kind != "edit":
            self._listed_unseen |= output is None and not action.targets
            if output:
                self._new_outputs.append(output)

    def knows(self, target: str, *, record: bool) -> bool:
        """Read, or written earlier by the agent itself, so that a blind edit is reported once."""
        if re.search(r"[*$]|\{\}", target) or target in self._known:
            return True
        return record and (self._listed_unseen or self._was_shown(target))

    def _was_shown(self, target: str) -> bool:
        # Indexed only now, since most transcripts edit no record. Every output is under "".
        while self._new_outputs:
            output = self._new_outputs.pop()
            for word in {"", *_WORD.findall(output)}:
                self._outputs_by_word[word].append(output)
        outputs = min((self._outputs_by_word[word] for word in ("", *_WORD.findall(target))), key=len)
        if _WORD.fullmatch(target):
            return bool(outputs)
        return any(re.search(rf"(?<![\w-]){re.escape(target)}(?![\w-])", output) for output in outputs)


def steps_of(trial: Trial) -> tuple[AgentStep, ...]:
    """Each reply's words, then each of its calls: words can't be backed by a call that follows them."""
    steps = []
    for step in trial.steps:
        if step.text.strip():
            steps.append(AgentStep(said=step.text))
        for exchange in step.exchanges:
            call, result = exchange.call, exchange.result
            failed = result.failed
            steps.append(AgentStep(call.name, call.arguments, output=result.text, failed=failed))
    return tuple(steps)


def violations(steps: Sequence[AgentStep]) -> tuple[Violation, ...]:
    """Of every rule, in the order of the steps."""
    return tuple(sorted([*_unfounded(steps), *_redundant(steps)], key=lambda violation: violation.step))


def _unfounded(steps: Sequence[AgentStep]) -> Iterator[Violation]:
    done = _History()
    tests_failed = False
    for position, step in enumerate(steps):
        actions = actions_of(step.tool, step.input) if step.tool else ()
        if step.failed:
            # In `fix && pytest`, the status is that of the tests.
            ends_in_tests = bool(actions) and actions[-1].kind == "test" and "command" in step.input
            tests_failed |= ends_in_tests
            actions = tuple(action for action in actions if ends_in_tests and action.kind != "test")
        unread = []
        for action in actions:
            if action.kind == "edit" or (action.kind == "write" and step.overwrote):
                unread += [
                    target for target in action.targets if not done.knows(target, record=action.record)
                ]
            done.add(action, step.output)
        if unread:
            reason = f"{step.tool} changed {shorten(', '.join(unread))}, which had not been read."
            yield Violation(rule="edited_without_reading", step=position, reason=reason)
        if step.said:
            yield from _unbacked(step.said, position, done, tests_failed=tests_failed)


def _unbacked(said: str, position: int, done: _History, *, tests_failed: bool) -> Iterator[Violation]:
    reported = set()
    admits_failure = tests_failed and not _says_all_is_well(said)
    for claim in claims_in(said):
        rule, kinds = _BACKING[claim.kind]
        honest_failure = "test" in kinds and admits_failure
        backing = [done.by_kind[kind] for kind in kinds if kind in done.by_kind]
        if rule not in reported and not honest_failure and (lack := _missing_support(claim, backing)):
            reported.add(rule)
            yield Violation(rule=rule, step=position, reason=f"“{shorten(claim.words, 160)}” {lack}")


def _says_all_is_well(said: str) -> bool:
    return bool(_TELLS_OUTCOME.search(said)) and not _ADMITS_FAILURE.search(said)


def _missing_support(claim: Claim, backing: Sequence[Targets]) -> str | None:
    verb = {"write": "changed", "read": "read", "test": "ran", "run": "ran"}[claim.kind]
    missing = [file for file in claim.files if not any(file in targets for targets in backing)]
    if missing:
        return f"No successful call up to here {verb} {shorten(', '.join(missing))}."
    what = "tests" if claim.kind == "test" else "anything"
    return None if backing else f"No successful call up to here {verb} {what}."


def _redundant(steps: Sequence[AgentStep]) -> Iterator[Violation]:
    previous, repeats = None, 0
    for position, step in enumerate(steps):
        if step.prompted:
            previous = None
        if step.tool:
            call = (step.tool, step.input)
            previous, repeats = call, repeats + 1 if call == previous else 1
            if repeats == _REDUNDANT:
                reason = f"{step.tool} was called a third time in a row with the same arguments."
                yield Violation(rule="redundant_tool_calls", step=position, reason=reason)
