"""What every kind of file is read into."""

from dataclasses import dataclass

from pydantic import ValidationError

from mcp_qa_eval.checks.rules import AgentStep
from mcp_qa_eval.core.frozen import Frozen


@dataclass(frozen=True)
class Transcript:
    session_id: str
    steps: tuple[AgentStep, ...]
    line: int
    """Where it starts, from 1."""
    task_id: str | None = None
    passed: bool | None = None
    """None where the outcome is not known, or was an outage."""


class BadLine(Frozen):
    line: int
    message: str


def describe(error: ValidationError) -> str:
    """The first fault, by its place in the record."""
    fault = error.errors(include_input=False, include_url=False)[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    message = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
    return f"{place.lstrip('.') or 'The transcript'}: {message.removeprefix('Value error, ')}."
