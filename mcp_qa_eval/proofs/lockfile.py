"""A lock holds the calls of a passing trial, and a pattern of what they returned."""

from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from mcp_qa_eval.core.files import PACKAGE, write_whole
from mcp_qa_eval.core.json_values import JsonObject, digest, layout
from mcp_qa_eval.core.outputs import check_output
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.validation import Frozen, read_versioned

FORMAT = 1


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
    follows: tuple[str, ...] = ()
    """The variables whose `{{NAME}}` stands for their value in its calls."""
    fixed: dict[str, str] = {}
    """A digest of each other variable of the question. The evidence is only for that value."""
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


def value_digest(value: str) -> str:
    return digest(value)[:8]


def lock_path(question_file: Path) -> Path:
    """Beside the file, unless that is inside the installed package."""
    name = question_file.name + ".lock"
    installed = question_file.resolve().is_relative_to(PACKAGE.resolve())
    return Path(name) if installed else question_file.with_name(name)


def check_lock_path(question_file: Path) -> None:
    """What stands there is checked by `load_lock`."""
    check_output(lock_path(question_file), "lock", "")


def load_lock(question_file: Path) -> Lock | None:
    """Raises `SetupError` for a lock that is damaged or of a newer format."""
    path = lock_path(question_file)
    if not path.exists():
        return None
    fix = "Restore it from version control, or delete it and run with --pin again."
    return read_versioned(Lock, path, FORMAT, damaged=f"The lock {path} is damaged", fix=fix)


def write_lock(lock: Lock, path: Path) -> None:
    write_whole(path, layout(lock.model_dump(mode="json", exclude_defaults=True)) + "\n")
