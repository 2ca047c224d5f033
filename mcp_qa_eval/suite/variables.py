"""Decides which `{{NAME}}` a question can't do without, and whether a target's variables will do."""

from typing import Any

from mcp_qa_eval.core.question import Call, Question, State
from mcp_qa_eval.core.variables import Variables, fill, names_in, secret_of
from mcp_qa_eval.suite.placeholders import is_only_variables, variables_in, variables_in_question
from mcp_qa_eval.suite.reader import unusable


def unless_unfilled(question: Question, *variables: Variables) -> Question:
    """Unscorable if the variables of any of these targets can't fill it."""
    why = next(filter(None, (why_unfilled(question, each) for each in variables)), None)
    return question.but(unscorable=why) if why and not question.unscorable else question


def why_unfilled(question: Question, variables: Variables) -> str | None:
    if not (names := names_used(question)):
        return None
    if lacking := [name for name in _needed(question) if name not in variables]:
        shown = " and ".join(f"{{{{{name}}}}}" for name in lacking)
        flags = " ".join(f"--var {name}=VALUE" for name in lacking)
        return f"no value is given for {shown}. Give {flags}, or set the target's `vars`"
    for name in names:
        if name in variables and (secret := secret_of(name, variables[name])):
            return f"{{{{{name}}}}} holds {secret}, which no agent is shown"
    answer = fill(question, variables).expected
    if answer is None or not names_in(question.expected):
        return None
    if not answer.strip():
        return "its answer is empty once it is filled in"
    fault = question.match and unusable(answer, question.match)
    return f"its answer can't be used once it is filled in. {fault.removesuffix('.')}" if fault else None


def names_used(question: Question) -> list[str]:
    return names_in([question, _proof_arguments(question)])


def _proof_arguments(question: Question) -> list[Any]:
    proofs = [question.proof, *(check.proof for check in question.checks if isinstance(check, State))]
    return [step.arguments for proof in proofs if proof for step in proof.steps if isinstance(step, Call)]


def _needed(question: Question) -> list[str]:
    """With no value, any other name is meant as written: a server's own templates hold names too."""
    answer = question.expected or ""
    if answer and question.match and question.match.kind in ("exact", "regex"):
        return []
    in_question = names_in(variables_in_question(question.prompt))
    as_written = set(names_in(question.prompt)).difference(in_question)
    elsewhere = names_in([variables_in(answer), question.but(expected=None), _proof_arguments(question)])
    needed = [
        *([] if question.script else in_question),
        *(names_in(answer) if is_only_variables(answer) else []),
        *(name for name in elsewhere if name.isupper() and name not in as_written),
    ]
    return list(dict.fromkeys(needed))
