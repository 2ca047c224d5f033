"""What each command returns. A result's attributes are its JSON keys; front ends only select from it."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, TypeVar

from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.secrets import redact

OverallVerdict = Literal["pass", "fail", "incomplete"]
Kind = TypeVar("Kind", bound=type)

EXIT_STATUSES: dict[OverallVerdict, ExitStatus] = {
    "pass": ExitStatus.PASSED,
    "fail": ExitStatus.FAILED,
    "incomplete": ExitStatus.UNMEASURED,
}
_DECLARED: dict[type, dict[str, str]] = {}


class Document:
    format = 1

    def to_dict(self) -> dict[str, Any]:
        """The whole document that `--json` prints."""
        return dict(to_json(self))


class Result(Document):
    @property
    def verdict(self) -> OverallVerdict:
        """A command that only shows something passes."""
        return "pass"

    @property
    def exit_status(self) -> ExitStatus:
        return EXIT_STATUSES[self.verdict]

    @property
    def outages(self) -> Sequence[str]:
        """Why it could not be finished. These go to stderr."""
        return ()

    def __bool__(self) -> bool:
        # Otherwise `assert run(...)` would pass whatever happened.
        raise TypeError('A result is neither true nor false. Test `result.verdict == "pass"`.')


def json_keys(*names: str, **paths: str) -> Callable[[Kind], Kind]:
    """Declare a type's JSON keys, as attributes or as `key="attribute.path"`. The default is its fields."""

    def declare(kind: Kind) -> Kind:
        _DECLARED[kind] = {name: name for name in names} | paths
        return kind

    return declare


@cache
def _getters(kind: Any) -> dict[str, Callable[[Any], Any]]:
    paths = next((_DECLARED[base] for base in kind.__mro__ if base in _DECLARED), None)
    if paths is None and dataclasses.is_dataclass(kind):
        paths = {field.name: field.name for field in dataclasses.fields(kind)}
    elif paths is None:
        paths = {name: name for name in getattr(kind, "_fields", None) or getattr(kind, "model_fields", ())}
    return {key: attrgetter(path) for key, path in paths.items()}


def to_json(value: Any) -> Any:
    match value:
        case None | int() | float():
            return value
        case str() | Path():
            return redact(str(value))
        case datetime():
            return value.isoformat()
        case dict():
            return {key: to_json(item) for key, item in value.items()}
    if getters := _getters(value.__class__):
        return {key: to_json(get(value)) for key, get in getters.items()}
    return [to_json(item) for item in value]


def json_text(document: Any, indent: int | None = None) -> Iterator[str]:
    """As text, with one item of a list at a time, so that a large document is never all in memory."""

    def dumped(value: Any, margin: str) -> str:
        return json.dumps(to_json(value), indent=indent).replace("\n", f"\n{margin}")

    def listed(items: Iterable[Any]) -> Iterator[str]:
        yield "["
        for position, item in enumerate(items):
            yield ("," if position else "") + "\n    " + dumped(item, "    ")
        yield "]"

    for position, (key, get) in enumerate(_getters(document.__class__).items()):
        yield ("," if position else "{") + f'\n  "{key}": '
        value = get(document)
        is_list = isinstance(value, Iterator) or type(value) in (list, tuple)
        yield from listed(value) if is_list else [dumped(value, "  ")]
    yield "\n}\n"
