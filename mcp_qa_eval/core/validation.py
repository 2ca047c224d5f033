"""The base of every stored or configured value, and how a fault in one is worded."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text
from mcp_qa_eval.core.json_values import format_path
from mcp_qa_eval.core.text import did_you_mean, shorten

Model = TypeVar("Model", bound=BaseModel)

_PLAINER = {
    r"^(Value error|Assertion failed), ": "",
    r"^(Input|String) should": "it should",
    r"a valid tuple": "a list",
    r"a valid dictionary( or instance of \w+)?": "a table of keys and values",
    r"a valid string": "text",
    r"a valid boolean.*": "true or false",
    r"a valid integer.*": "a whole number",
}


class Frozen(BaseModel):
    # Deferred, so that a command pays only for the validators that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Table(Frozen):
    """Settings that a user writes. A hyphen in a key is an underscore, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = {str(key).replace("-", "_"): value for key, value in table.items()}
        for key in table:
            if key not in cls.model_fields:
                hint = did_you_mean(key, cls.model_fields) or f" The keys are {', '.join(cls.model_fields)}."
                raise ValueError(f"there is no key {shorten(key)}.{hint}")
        return table


def validated(
    model: type[Model], data: Any, where: str = "", name_of: Callable[[str], str] | None = None
) -> Model:
    """Raises `SetupError`, with a line for each fault. `name_of` says where a top-level key came from."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = dict.fromkeys(_explain(fault, where, name_of) for fault in error.errors()[:10])
        raise SetupError("\n".join(lines)) from None


def _explain(fault: Mapping[str, Any], where: str, name_of: Callable[[str], str] | None) -> str:
    path = fault["loc"]
    if "header" in path:  # A mistyped header has its secret in its name.
        path = path[: path.index("header") + 1]
    if path and name_of:
        place = format_path((name_of(path[0]), *path[1:]))
    else:
        place = ", ".join(filter(None, [where, format_path(path)]))
    reason = fault["msg"]
    for jargon, plain in _PLAINER.items():
        reason = re.sub(jargon, plain, reason)
    sentence = reason if reason.endswith((".", "?")) else f"{reason}."
    return f"{place}: {sentence}" if place else sentence


def check_format(what: object, found: Any, known: int) -> None:
    """Refuse what a later release wrote."""
    if re.fullmatch(r"[0-9]{1,9}", str(found)) and int(found) > known:
        raise SetupError(
            f"{what} has format {found}, which is newer: this release reads format {known}. "
            "Upgrade mcp-qa-eval."
        )


def read_versioned(model: type[Model], path: Path, known: int, *, damaged: str, fix: str) -> Model:
    """A JSON file that we wrote, and that people commit and merge. Raises `SetupError`."""
    text = read_text(path)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        conflict = "\n<<<<<<< " in f"\n{text}"
        fault = "it has an unresolved merge conflict" if conflict else f"line {error.lineno} is not JSON"
        raise SetupError(f"{damaged}: {fault}. {fix}") from None
    except (RecursionError, ValueError):
        raise SetupError(f"{damaged}: a value is too large or too deeply nested. {fix}") from None
    written = data.get("format") if isinstance(data, dict) else None
    check_format(path, written, known)
    if written not in range(1, known + 1):
        raise SetupError(f'{damaged}: it has no "format", such as {known}. {fix}')
    try:
        return validated(model, data)
    except SetupError as error:
        raise SetupError(f"{damaged}: {str(error).splitlines()[0]} {fix}") from None
