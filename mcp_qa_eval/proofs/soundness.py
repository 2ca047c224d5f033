"""Decides, with no model, whether a proof gets its value from the server."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from random import Random
from typing import Any

from mcp_qa_eval.checks.matchers import as_boolean, stands_in
from mcp_qa_eval.core.json_values import JsonObject, leaves
from mcp_qa_eval.core.question import Assume, Call, Let, Proof
from mcp_qa_eval.core.text import folded, shorten, words_of
from mcp_qa_eval.core.trial import Derivation
from mcp_qa_eval.expressions.functions import as_text
from mcp_qa_eval.expressions.interpreter import absent_fields, constants_in, evaluate, names_in
from mcp_qa_eval.expressions.patterns import ExpressionError
from mcp_qa_eval.proofs.evidence import SIZES
from mcp_qa_eval.proofs.mutation import Mutation, mutations

_EVERYWHERE = ("0", "1", "2")
"""Any proof may hold these, in a premise or as a first page."""
_REPEATS = re.compile(r"\{\d*,?\d*\}|\\[bB]")
_OVERRULINGS = 40
_SECONDS = 20


def unsoundness(proof: Proof, derived: Derivation, prompt: str) -> str | None:
    """Why the value that was derived does not come from the server, if it doesn't."""
    value = derived.value or ""
    # A yes, or one of the choices that the question offers, may well stand in an honest proof.
    is_choice = as_boolean(value) is not None or _stands(value, prompt)
    if not is_choice and _is_among_its_own(value, proof, derived):
        return (
            f'Its value, "{shorten(value)}", stands in its own filters, patterns or arguments. '
            "Select by what the question says, and read or count the answer from the results."
        )
    for name, there in _absent_fields(proof, derived):
        # Servers leave out empty fields, so one that is absent matters only if it is a slip, or gave nothing.
        twin = next((each for each in sorted(there) if words_of(each) == words_of(name)), None)
        if twin or value == "0" or as_boolean(value) is not None:
            hint = (
                f"Did you mean {twin}?" if twin else f"The fields: {shorten(', '.join(sorted(there)), 300)}."
            )
            return f"It reads the field {name}, which no result has. {hint}"
    # Two other values, since a constant in one branch of an `if` has one other.
    wanted = 1 if is_choice or value == "0" else 2
    if len(list(islice(_other_values(proof, derived, may_overrule=wanted == 1), wanted))) < wanted:
        return (
            f'Its value, "{shorten(value)}", does not follow the results: changing them does not change it. '
            "Read, count or compute the answer from what the tools return."
        )
    return None


def needed_steps(proof: Proof) -> Iterator[int]:
    """The positions of those that its value rests on, from the last. Others only check a premise."""
    wanted = set(names_in(proof.derive))
    for position, step in reversed(list(enumerate(proof.steps))):
        if not isinstance(step, Assume) and step.name in wanted:
            wanted = wanted - {step.name} | {name for text in _expressions(step) for name in names_in(text)}
            yield position


def needed_calls(proof: Proof, derived: Derivation) -> int:
    return sum(len(derived.steps[position].exchanges) for position in needed_steps(proof))


def _expressions(step: Call | Let | Assume) -> list[str]:
    if not isinstance(step, Call):
        return [step.expression]
    return list(filter(None, [step.each, *step.computed.values(), step.paging.next if step.paging else None]))


def expression_texts(proof: Proof) -> list[str]:
    """The constant texts in its expressions."""
    expressions = [*(text for step in proof.steps for text in _expressions(step)), proof.derive]
    return [
        leaf
        for text in expressions
        for each in constants_in(text)
        for leaf in leaves(each)
        if isinstance(leaf, str)
    ]


def _absent_fields(proof: Proof, derived: Derivation) -> Iterator[tuple[str, set[str]]]:
    names: JsonObject = {}
    needed = set(needed_steps(proof))
    for position, (step, result) in enumerate(zip(proof.steps, derived.steps, strict=True)):
        expression = step.each if isinstance(step, Call) else step.expression
        if expression and position in needed:
            yield from absent_fields(expression, names).items()
        if not isinstance(step, Assume) and step.name:
            names[step.name] = result.value
    yield from absent_fields(proof.derive, names).items()


def _stands(value: str, text: str) -> bool:
    return stands_in(folded(value), folded(text))


def _is_among_its_own(value: str, proof: Proof, derived: Derivation) -> bool:
    own = [
        _REPEATS.sub(" ", as_text(leaf))
        for argument, given in _own_values(proof, derived)
        if value not in _EVERYWHERE or (argument and SIZES.isdisjoint(words_of(argument)))
        for leaf in leaves(given)
    ]
    return any(
        all(any(_stands(part, text) for text in own) for part in parts)
        for parts in ([value], value.split(", "))
    )


def _own_values(proof: Proof, derived: Derivation) -> Iterator[tuple[str | None, Any]]:
    """What no result gave it, each with the argument that it was sent as, if any."""
    from_server: set[str] = set()
    for step, result in zip(proof.steps, derived.steps, strict=True):
        yield from ((None, each) for text in _expressions(step) for each in constants_in(text))
        if isinstance(step, Call):
            known = from_server | ({"item"} if from_server & set(names_in(step.each or "")) else set())
            given = {name for name, text in step.computed.items() if known & set(names_in(text))}
            given |= {step.paging.cursor} if step.paging else set()
            for made in result.exchanges:
                yield from (each for each in made.call.arguments.items() if each[0] not in given)
            from_server.add(step.name or "")
        elif isinstance(step, Let) and from_server & set(names_in(step.expression)):
            from_server.add(step.name)
        elif isinstance(step, Let):
            from_server.discard(step.name)
            yield None, result.value
    yield from ((None, each) for each in constants_in(proof.derive))


def _other_values(proof: Proof, derived: Derivation, *, may_overrule: bool) -> Iterator[str]:
    """What it derives from changed results. The seed is fixed, so that the verdict is too."""
    random, deadline, seen = Random(0), time.monotonic() + _SECONDS, {derived.value, "", "null"}
    tries: list[tuple[Mutation, Callable[[bool], bool] | None]] = [
        (mutation, None) for mutation in mutations(derived.value or "", random)
    ]
    # Random changes seldom make a row that a filter is looking for, so suppose that one did.
    tries += [(lambda data: data, lambda _: random.random() < 0.5)] * _OVERRULINGS * may_overrule
    for mutation, overrule in tries:
        if time.monotonic() > deadline:
            return
        with suppress(ExpressionError, RecursionError):
            if (value := as_text(_derived_again(proof, derived, mutation, overrule))) not in seen:
                seen.add(value)
                yield value


def _derived_again(
    proof: Proof, derived: Derivation, mutation: Mutation, overrule: Callable[[bool], bool] | None
) -> Any:
    """With no call, and no premise: each step gets its own results again, whatever it would now send."""
    names: JsonObject = {}

    def value_of(expression: str) -> Any:
        return evaluate(expression, names, strict=True, overrule=overrule)

    for step, result in zip(proof.steps, derived.steps, strict=True):
        if isinstance(step, Let):
            names[step.name] = value_of(step.expression)
        elif isinstance(step, Call) and step.name and step.each:
            items = value_of(step.each)
            answers = islice(cycle(result.value or [{}]), len(items) if isinstance(items, list) else 0)
            names[step.name] = list(map(mutation, answers))
        elif isinstance(step, Call) and step.name:
            names[step.name] = mutation(result.value)
    return value_of(proof.derive)
