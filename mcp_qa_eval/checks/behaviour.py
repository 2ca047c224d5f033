"""Gives each of a case's checks its label and its verdict."""

import re
from typing import assert_never

from mcp_qa_eval.checks import calls
from mcp_qa_eval.checks.judge import ask_judge, material_of
from mcp_qa_eval.checks.rules import steps_of, violations
from mcp_qa_eval.core.case import (
    AnyCheck,
    Before,
    Called,
    MaxCalls,
    NotCalled,
    ReplyText,
    Rubric,
    Rule,
    State,
)
from mcp_qa_eval.core.conversation import Model
from mcp_qa_eval.core.errors import EvalError, OutageError
from mcp_qa_eval.core.proof import Derivation
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.trial import Trial, Verdict
from mcp_qa_eval.expressions import search

_ASIDES = re.compile(r"<(summary|feedback)>.*?</\1>|</?response>", re.IGNORECASE | re.DOTALL)


def _label(check: AnyCheck) -> str:
    match check:
        case Called():
            return f"called {calls.describe_pattern(check)}"
        case NotCalled():
            return f"did not call {calls.describe_pattern(check)}"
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
            return calls.fault_in_called(check, trial)
        case NotCalled():
            return calls.fault_in_not_called(check, trial)
        case Before():
            return calls.fault_in_before(check, trial)
        case MaxCalls():
            return calls.fault_in_max_calls(check, trial)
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
