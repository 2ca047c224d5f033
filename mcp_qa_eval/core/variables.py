"""Fills each `{{NAME}}` of a question from one start's variables, and puts the names back."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from mcp_qa_eval.core.credentials import holds_credential
from mcp_qa_eval.core.question import Question, ReplyText
from mcp_qa_eval.core.secrets import secret_in
from mcp_qa_eval.core.validation import Frozen

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
VARIABLE = re.compile(rf"\{{\{{\s*({NAME})\s*\}}\}}")

Variables = Mapping[str, str]

# Not a proof: `derive` fills its arguments, and a value is filled only once.
_FILLED_FIELDS = frozenset(
    {"prompt", "expected", "match", "alternatives", "checks", "script", "intent", "arguments"}
    | {"equal", "include", "contain", "text", "rubric", "result", "error"}
)


def _fields(part: Frozen) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if value and name in _FILLED_FIELDS}


def _in_texts(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list() | tuple():
            return type(value)(_in_texts(item, change) for item in value)
        case Frozen():
            return value.but(**{name: _in_texts(item, change) for name, item in _fields(value).items()})
        case dict():
            return {key: _in_texts(item, change) for key, item in value.items()}
    return value


def filled(value: Any, variables: Variables) -> Any:
    """A text, or the texts in JSON data. A name with no value stays as it is."""
    return _in_texts(value, lambda text: VARIABLE.sub(lambda found: variables.get(found[1], found[0]), text))


def unfilled(value: Any, variables: Variables) -> Any:
    """With the name in place of each value that stands whole in it."""
    names = {text: name for name, text in variables.items() if text.strip()}
    if not names:
        return value
    spellings = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    whole = re.compile(rf"{VARIABLE.pattern}|(?<![\w-])(?:{spellings})(?![\w-])")
    return _in_texts(
        value,
        lambda text: whole.sub(lambda found: found[0] if found[1] else f"{{{{{names[found[0]]}}}}}", text),
    )


def names_in(value: Any) -> list[str]:
    """Those that `filled` would fill."""
    match value:
        case str():
            return VARIABLE.findall(value)
        case Frozen():
            return names_in(_fields(value))
        case dict():
            return names_in(list(value.values()))
        case list() | tuple():
            return list(dict.fromkeys(name for item in value for name in names_in(item)))
    return []


def fill(question: Question, variables: Variables) -> Question:
    """As it is asked and graded at one start. It keeps its identity, and is never filled a second time."""
    if question.written or not variables or variables.keys().isdisjoint(names_in(question)):
        return question
    escaped = {name: re.escape(value) for name, value in variables.items()}
    is_pattern = question.match is not None and question.match.kind == "regex"
    result: Question = filled(question, variables)
    return result.but(
        written=question,
        expected=filled(question.expected, escaped if is_pattern else variables),
        checks=tuple(
            filled(check, escaped if isinstance(check, ReplyText) and check.regex else variables)
            for check in question.checks
        ),
    )


def secret_of(name: str, value: str) -> str | None:
    """Words for the secret that a variable holds, if any."""
    return secret_in(f"{name}={value}") or ("a credential" if holds_credential(value) else None)


def without_secrets(variables: Variables) -> dict[str, str]:
    """Those that may reach a model or a log."""
    return {name: value for name, value in variables.items() if not secret_of(name, value)}
