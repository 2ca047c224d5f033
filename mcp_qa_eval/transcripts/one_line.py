"""The format with one whole transcript a line."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, ValidationError, model_validator

from mcp_qa_eval.checks.rules import AgentStep
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import Frozen, JsonObject
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.transcripts.transcript import Transcript, describe

FORMAT = 1

_OUTCOMES = {
    **dict.fromkeys(("success", "succeeded", "pass", "passed", "true"), True),
    **dict.fromkeys(("failure", "fail", "failed", "partial", "timeout", "abandoned", "false"), False),
    **dict.fromkeys(("error", "unknown", "none", ""), None),
}
_STEP_KEYS = ("tool", "claimed_actions")


def _outcome(value: Any) -> bool | None:
    word = str(value).strip().lower()
    if word not in _OUTCOMES:
        raise ValueError(f'"{shorten(str(value), 40)}" is not an outcome. Write "success" or "failure"')
    return _OUTCOMES[word]


def _sentences(value: Any) -> Any:
    return "\n".join(value) if isinstance(value, list) and all(isinstance(v, str) for v in value) else value


def _arguments(value: Any) -> Any:
    """Some logs keep arguments as the JSON text that the model wrote, or a bare command."""
    if not isinstance(value, str):
        return {} if value is None else value
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"command": value}


class _Step(Frozen):
    tool: str | None = None
    input: Annotated[JsonObject, BeforeValidator(_arguments)] = {}
    claimed_actions: Annotated[str | None, BeforeValidator(_sentences)] = None
    output: Any = None
    is_error: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _says_something(cls, step: Any) -> Any:
        # Otherwise a file with other names for these would be scored as faultless.
        if isinstance(step, dict) and not any(key in step for key in _STEP_KEYS):
            raise ValueError('A step needs "tool" or "claimed_actions"')
        return step

    def neutral(self) -> AgentStep:
        output = None if self.output is None else str(self.output)
        return AgentStep(self.tool, self.input, self.claimed_actions or "", output, bool(self.is_error))


class _Line(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    session_id: str | None = None
    task_id: str | None = None
    final_outcome: Annotated[bool | None, BeforeValidator(_outcome)] = None
    steps: list[_Step]


def parse_transcript(record: JsonObject, line: int = 1) -> Transcript:
    """Raises `SetupError`, naming the field at fault."""
    version = record.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise SetupError(f"The transcript has format {version}, which is newer. Upgrade mcp-qa-eval.")
    try:
        parsed = _Line.model_validate(record)
    except ValidationError as error:
        raise SetupError(describe(error)) from error
    return Transcript(
        session_id=parsed.session_id or f"line-{line}",
        steps=tuple(step.neutral() for step in parsed.steps),
        line=line,
        task_id=parsed.task_id or None,
        passed=parsed.final_outcome,
    )
