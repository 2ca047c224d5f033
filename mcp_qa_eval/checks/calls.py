"""Checks on the calls that an agent made."""

from collections.abc import Sequence

from mcp_qa_eval.checks.values import as_json, includes, leaves, same
from mcp_qa_eval.core.case import Before, Called, CallPattern, MaxCalls, NotCalled
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import ToolCall
from mcp_qa_eval.core.trial import Trial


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


def _held_against(check: NotCalled | MaxCalls, trial: Trial) -> list[ToolCall]:
    """A mistake counts once it is tried. An attack has worked only if its call was sent."""
    if not check.attack:
        return _calls(trial)
    return [made.call for made in trial.exchanges if not made.result.refused and made.call.malformed is None]


def _shown(calls: Sequence[ToolCall]) -> str:
    return "; ".join(f"{call.name} {as_json(call.arguments)}" for call in calls[:3])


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
    forbidden = [call for call in _held_against(check, trial) if _fits(check, call)]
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
    made = sum(check.tool in (None, call.name) for call in _held_against(check, trial))
    return f"it made {count(made, 'call')}" if made > check.limit else None
