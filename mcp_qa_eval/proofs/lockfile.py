"""A lock holds the calls of a passing trial, and a pattern of what they returned."""

import json
import os
from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import PACKAGE, read_text
from mcp_qa_eval.core.frozen import Frozen
from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.secrets import redact

FORMAT = 1

_WIDTH = 90


class _Stored(Frozen):
    model_config = ConfigDict(extra="forbid")


class PinnedCall(_Stored):
    tool: str
    arguments: JsonObject
    result: Any
    omitted: tuple[str, ...] = ()
    """Fields that the tool's output schema declares, and the result left out."""

    @property
    def name(self) -> str:
        """By its content, so that questions share it."""
        return "-".join([*self.tool.split(), digest(self.model_dump(mode="json"))[:8]])


class Entry(_Stored):
    question: str
    answer: str | None
    given: str | None = None
    """The model's answer, where a matcher let it differ."""
    pinned_on: date | None = None
    """Only where the evidence holds times."""
    calls: tuple[str, ...] = Field(min_length=1)


class Lock(_Stored):
    format: int
    questions: dict[str, Entry]
    """By the question's identity."""
    calls: dict[str, PinnedCall]

    @model_validator(mode="after")
    def _holds_its_calls(self) -> Self:
        for entry in self.questions.values():
            if missing := [name for name in entry.calls if name not in self.calls]:
                raise ValueError(f"the call {missing[0]} is missing")
        return self


def wording(text: str) -> str:
    """A question or an answer as it is stored: rewrapping it is no edit."""
    return redact(" ".join(text.split()))


def lock_path(question_file: Path) -> Path:
    """Beside the file, unless that is inside the installed package."""
    name = question_file.name + ".lock"
    installed = question_file.resolve().is_relative_to(PACKAGE.resolve())
    return Path(name) if installed else question_file.with_name(name)


def load_lock(question_file: Path) -> Lock | None:
    """Raises `SetupError` for a lock that is damaged or of a newer format."""
    path = lock_path(question_file)
    if not path.exists():
        return None
    try:
        data = json.loads(read_text(path))
        written = data.get("format") if isinstance(data, dict) else None
        if type(written) is int and written > FORMAT:
            raise SetupError(
                f"{path} is a lock of format {written}, and this version reads format {FORMAT}. "
                "Upgrade mcp-qa-eval."
            )
        if written == FORMAT:
            return Lock.model_validate(data)
        fault = f'it has no "format": {FORMAT}'
    except json.JSONDecodeError as error:
        conflict = "\n<<<<<<< " in f"\n{error.doc}"
        fault = "it has an unresolved merge conflict" if conflict else f"line {error.lineno} is not JSON"
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": Value error, ")
    except (RecursionError, ValueError):
        fault = "it holds a value that is too large or too deeply nested"
    raise SetupError(
        f"The lock {path} is damaged: {fault}. "
        "Restore it from version control, or delete it and run with --pin again."
    )


def write_lock(lock: Lock, path: Path) -> None:
    text = _layout(lock.model_dump(mode="json", exclude_defaults=True)) + "\n"
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Check the folder.") from error
    finally:
        draft.unlink(missing_ok=True)


def _layout(value: Any, indent: str = "", *, is_item: bool = False) -> str:
    """JSON with one record to a line, so that a diff shows which records changed."""
    line = json.dumps(value, ensure_ascii=False)
    if is_item or not isinstance(value, dict | list) or len(indent + line) <= _WIDTH:
        return line
    inner = indent + "  "
    if isinstance(value, list):
        brackets, rows = "[]", [_layout(item, inner, is_item=True) for item in value]
    else:
        brackets, rows = "{}", [f"{_layout(key)}: {_layout(item, inner)}" for key, item in value.items()]
    return brackets[0] + ",".join(f"\n{inner}{row}" for row in rows) + f"\n{indent}{brackets[1]}"
