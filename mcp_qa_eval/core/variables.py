"""Fills each `{{NAME}}` of a question from one start's variables, and puts the names back."""

import re
from collections.abc import Callable, Mapping
from typing import Any

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
VARIABLE = re.compile(rf"\{{\{{\s*({NAME})\s*\}}\}}")

Variables = Mapping[str, str]


def _in_texts(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_in_texts(item, change) for item in value]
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
