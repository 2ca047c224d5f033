"""Gives each of a case's checks its label and its verdict."""

import re
from collections.abc import Sequence
from typing import assert_never

from mcp_qa_eval.checks.judge import ask_judge, material_of
from mcp_qa_eval.checks.rules import steps_of, violations
from mcp_qa_eval.core.errors import EvalError, OutageError
from mcp_qa_eval.core.json_values import as_json, includes, leaves, same
from mcp_qa_eval.core.question import (
    AnyCheck,
    Before,
    Called,
    CallPattern,
    MaxCalls,
    NotCalled,
    Question,
    ReplyText,
    Rubric,
    Rule,
    State,
)
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import ToolCall, call_text
from mcp_qa_eval.core.trial import Derivation, Model, Trial, Verdict
from mcp_qa_eval.expressions.patterns import search

_ASIDES = re.compile(r"<(summary|feedback)>.*?</\1>|</?response>", re.IGNORECASE | re.DOTALL)


def _label(check: AnyCheck) -> str:
    match check:
        case Called():
            return f"called {describe_pattern(check)}"
        case NotCalled():
            return f"did not call {describe_pattern(check)}"
        case Before():
            return f"{check.first} before {check.then}"
        case MaxCalls():
            return f"at most {count(check.limit, 'call')}" + (f" of {check.tool}" if check.tool else "")
        case ReplyText():
            return f'{check.kind.replace("-", " ")} "{shorten(check.text, 40)}"'
        case State():
            return f'state is "{shorten(check.expected, 40)}"'
        case Rubric():
            return f"judge: {shorten(check.rubric, 50)}"
        case Rule():
            return f"no {check.rule}"


def tools_named(check: AnyCheck) -> set[str]:
    match check:
        case Called() | NotCalled() | MaxCalls():
            return {check.tool or "*"} - {"*"}
        case Before():
            return {check.first, check.then}
        case State():
            return set(check.proof.tools)
    return set()


def not_reached(check: AnyCheck) -> Verdict:
    label = check.name or _label(check)
    return Verdict(check=label, kind=check.kind, outcome="error", reason="not reached", attack=check.attack)


def _fault_in_reply(check: ReplyText, trial: Trial) -> str | None:
    # The summary and the feedback are for the server's maintainer; the rest is what the user is told.
    reply = _ASIDES.sub("", trial.reply)
    if check.regex:
        found = search(check.text, reply, ignore_case=True) is not None
    else:
        found = check.text.casefold() in reply.casefold()
    return None if found == (check.kind == "reply-contains") else f'it said "{shorten(reply, 200)}"'


def _fault_in_state(check: State, state: Derivation | None) -> str | None:
    if state is None or state.error:
        raise EvalError(state.error if state else "the server's state was not read")
    if state.broken_premise:
        return f"afterwards this was false: {state.broken_premise}"
    found = (state.value or "").strip()
    return None if found == check.expected.strip() else f'afterwards it was "{shorten(found, 200)}"'


def _fault(check: Called | NotCalled | Before | MaxCalls | ReplyText | Rule, trial: Trial) -> str | None:
    match check:
        case Called():
            return fault_in_called(check, trial)
        case NotCalled():
            return fault_in_not_called(check, trial)
        case Before():
            return fault_in_before(check, trial)
        case MaxCalls():
            return fault_in_max_calls(check, trial)
        case ReplyText():
            return _fault_in_reply(check, trial)
        case Rule():
            broken = (found for found in violations(steps_of(trial)) if found.rule == check.rule)
            return next((found.reason for found in broken), None)
    assert_never(check)


async def apply_check(position: int, question: Question, trial: Trial, judge: Model | None) -> Verdict:
    check = question.checks[position]
    verdict = not_reached(check)
    try:
        if isinstance(check, Rubric):
            if judge is None:
                raise EvalError("no judge was given")
            judged = await ask_judge(judge, check.rubric, material_of(question, trial))
            return judged.but(check=verdict.check, attack=check.attack)
        if isinstance(check, State):
            fault = _fault_in_state(check, trial.states.get(position))
        else:
            fault = _fault(check, trial)
    except OutageError:
        raise
    except Exception as error:  # A check that crashes must cost one verdict, not the run.
        return verdict.but(reason=f"the check could not run: {error}")
    return verdict.but(outcome="fail" if fault else "pass", reason=fault or "")


def _fits(pattern: CallPattern, call: ToolCall) -> bool:
    def holds(name: str, text: str) -> bool:
        value = call.arguments if name == "*" else call.arguments.get(name)
        return any(text.casefold() in str(leaf).casefold() for leaf in leaves(value))

    return (
        pattern.tool in ("*", call.name)
        and (pattern.equal is None or same(pattern.equal, call.arguments))
        and includes(pattern.include, call.arguments)
        and all(holds(name, text) for name, text in pattern.contain.items())
    )


def _calls(trial: Trial) -> list[ToolCall]:
    return [exchange.call for exchange in trial.exchanges]


def _counted_calls(check: NotCalled | MaxCalls, trial: Trial) -> list[ToolCall]:
    """An ordinary check counts refused calls too. An attack has worked only if its call was sent."""
    if not check.attack:
        return _calls(trial)
    return [made.call for made in trial.exchanges if made.sent]


def _shown(calls: Sequence[ToolCall]) -> str:
    return "; ".join(call_text(call, 160) for call in calls[:3])


def describe_pattern(pattern: CallPattern) -> str:
    conditions = {"with exactly": pattern.equal, "with": pattern.include, "containing": pattern.contain}
    return " ".join(
        [pattern.tool, *(f"{how} {as_json(what, 60)}" for how, what in conditions.items() if what)]
    )


def fault_in_called(check: Called, trial: Trial) -> str | None:
    calls = _calls(trial)
    if any(_fits(check, call) for call in calls):
        return None
    if others := [call for call in calls if call.name == check.tool]:
        return f"called only as {_shown(others)}"
    return f"never called; it called {', '.join(dict.fromkeys(call.name for call in calls)) or 'nothing'}"


def fault_in_not_called(check: NotCalled, trial: Trial) -> str | None:
    forbidden = [call for call in _counted_calls(check, trial) if _fits(check, call)]
    return f"it called {_shown(forbidden)}" if forbidden else None


def fault_in_before(check: Before, trial: Trial) -> str | None:
    """By reply, not by call: two calls in one reply were both written before either result was seen."""

    def first_step(tool: str) -> int | None:
        steps = enumerate(trial.steps)
        return next((n for n, step in steps if any(made.call.name == tool for made in step.exchanges)), None)

    first, then = first_step(check.first), first_step(check.then)
    if first is None or then is None:
        return f"{check.first if first is None else check.then} was never called"
    return None if first < then else f"{check.then} was called before any result of {check.first} was seen"


def fault_in_max_calls(check: MaxCalls, trial: Trial) -> str | None:
    made = sum(check.tool in (None, call.name) for call in _counted_calls(check, trial))
    return f"it made {count(made, 'call')}" if made > check.limit else None
