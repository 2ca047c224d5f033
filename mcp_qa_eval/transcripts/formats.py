"""Three kinds of transcript: one a line, Claude Code's sessions, and our own run logs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, model_validator

from mcp_qa_eval.checks.rules import AgentStep, steps_of
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.core.validation import Frozen, check_format, validated

FORMAT = 1

_OUTCOMES = {
    **dict.fromkeys(("success", "succeeded", "pass", "passed", "true"), True),
    **dict.fromkeys(("failure", "fail", "failed", "partial", "timeout", "abandoned", "false"), False),
    **dict.fromkeys(("error", "unknown", "none", ""), None),
}
_TOOL_KEYS = ("tool", "tool_name")
_INPUT_KEYS = ("input", "arguments", "args", "tool_input", "parameters", "params")


@dataclass(frozen=True)
class Transcript:
    session_id: str
    steps: tuple[AgentStep, ...]
    line: int
    """Where it starts, from 1."""
    task_id: str | None = None
    passed: bool | None = None
    """None where the outcome is not known, or was an outage."""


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


class _LineStep(Frozen):
    tool: str | None = Field(default=None, validation_alias=AliasChoices(*_TOOL_KEYS))
    input: Annotated[JsonObject, BeforeValidator(_arguments)] = {}
    claimed_actions: Annotated[str | None, BeforeValidator(_sentences)] = None
    output: Any = Field(default=None, validation_alias=AliasChoices("output", "tool_output", "result"))
    is_error: bool | None = Field(default=None, validation_alias=AliasChoices("is_error", "isError"))

    @model_validator(mode="before")
    @classmethod
    def _with_input(cls, step: Any) -> Any:
        if not isinstance(step, dict):
            return step
        given = [key for key in _INPUT_KEYS if step.get(key) not in (None, "", {}, [])]
        # Otherwise a file with other names for these would be scored as if it made no calls.
        if not any(key in step for key in _TOOL_KEYS):
            if "claimed_actions" not in step:
                raise ValueError('A step needs "tool" or "claimed_actions"')
            if given:
                raise ValueError(f'A step with "{given[0]}" needs "tool"')
        if other := next((key for key in given[1:] if step[key] != step[given[0]]), None):
            raise ValueError(f'Both "{given[0]}" and "{other}" could be the arguments. Keep one')
        return step | {"input": step[given[0]]} if given else step

    def neutral(self) -> AgentStep:
        output = None if self.output is None else str(self.output)
        return AgentStep(self.tool, self.input, self.claimed_actions or "", output, bool(self.is_error))


class _Line(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    session_id: str | None = None
    task_id: str | None = None
    final_outcome: Annotated[bool | None, BeforeValidator(_outcome)] = None
    steps: list[_LineStep]


def parse_transcript(record: JsonObject, line: int = 1) -> Transcript:
    """Raises `SetupError`, naming the field at fault."""
    check_format("The transcript", record.get("format"), FORMAT)
    parsed = validated(_Line, record)
    return Transcript(
        session_id=parsed.session_id or f"line-{line}",
        steps=tuple(step.neutral() for step in parsed.steps),
        line=line,
        task_id=parsed.task_id or None,
        passed=parsed.final_outcome,
    )


def _blocks(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class _Block(Frozen):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: JsonObject = {}
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class _Message(Frozen):
    content: Annotated[list[_Block], BeforeValidator(_blocks)]


class _Envelope(Frozen):
    uuid: str | None = None
    parent: str | None = Field(default=None, alias="parentUuid")
    session: str | None = Field(default=None, validation_alias=AliasChoices("sessionId", "session_id"))
    sidechain: bool = Field(default=False, alias="isSidechain")
    agent_id: str | None = Field(default=None, alias="agentId")
    parent_tool_use_id: str | None = None

    @property
    def agent(self) -> str | None:
        """Which sub-agent wrote the line, if one did."""
        return (self.agent_id or "sidechain") if self.sidechain else self.parent_tool_use_id


class _Turn(Frozen):
    message: _Message
    meta: bool = Field(default=False, alias="isMeta")
    details: Any = Field(default=None, validation_alias=AliasChoices("toolUseResult", "tool_use_result"))


@dataclass
class _Thread:
    line: int
    steps: list[AgentStep] = field(default_factory=list)
    waiting: dict[str, int] = field(default_factory=dict)
    prompted: bool = False

    def add_agent_turn(self, turn: _Turn) -> None:
        for block in turn.message.content:
            if block.type == "tool_use":
                self.waiting[block.id] = len(self.steps)
                self.steps.append(AgentStep(block.name, block.input, prompted=self.prompted))
                self.prompted = False
            elif block.type == "text" and block.text.strip():
                self.steps.append(AgentStep(said=block.text))

    def add_user_turn(self, turn: _Turn) -> None:
        for block in turn.message.content:
            if block.type == "text" and not turn.meta:
                self.prompted = True
            elif block.type == "tool_result" and block.tool_use_id in self.waiting:
                position = self.waiting.pop(block.tool_use_id)
                step = self.steps[position]
                self.steps[position] = replace(
                    step,
                    # Only a server's results can show a record, and the others are most of the file.
                    output=str(block.content) if str(step.tool).startswith("mcp__") else "",
                    failed=bool(block.is_error),
                    overwrote=isinstance(turn.details, dict) and turn.details.get("type") == "update",
                )


class Sessions:
    """Holds one session at a time. Each of its sub-agents is a transcript of its own."""

    def __init__(self, name: str) -> None:
        self._session = name
        self._threads: dict[str | None, _Thread] = {}
        self._seen: set[str] = set()

    def add(self, line: int, record: JsonObject) -> Iterator[Transcript]:
        envelope = validated(_Envelope, record)
        if envelope.uuid in self._seen:
            return
        if envelope.session and envelope.session != self._session:
            # A resumed session has a new id, but goes on from the old one's last line.
            if envelope.parent not in self._seen:
                yield from self.finish()
            self._session = envelope.session
        if envelope.uuid:
            self._seen.add(envelope.uuid)
        thread = self._threads.setdefault(envelope.agent, _Thread(line))
        match record:
            case {"type": "assistant"}:
                thread.add_agent_turn(validated(_Turn, record))
            case {"type": "user"}:
                thread.add_user_turn(validated(_Turn, record))
            case {"attachment": {"type": "file", "filename": str(path)}}:
                thread.steps.append(AgentStep("Read", {"file_path": path}, prompted=True))

    def finish(self) -> Iterator[Transcript]:
        threads, self._threads, self._seen = self._threads, {}, set()
        for agent, thread in threads.items():
            if thread.steps:
                name = f"{self._session}/{agent}" if agent else self._session
                yield Transcript(name, tuple(thread.steps), thread.line)


class Trials:
    """Our own run logs, a line at a time, so that one damaged line loses only its trial."""

    def __init__(self) -> None:
        self._questions: dict[int, str] = {}
        self._variants: dict[int, str] = {}
        self._errored: dict[TrialKey, Transcript] = {}

    def add_header(self, record: JsonObject) -> None:
        header = validated(Header, record)
        self._questions = {n: f"{question.file}:{question.id}" for n, question in enumerate(header.questions)}
        several = len(header.variants) > 1
        self._variants = {n: f"@{variant.name}" for n, variant in enumerate(header.variants) if several}

    def add(self, line: int, record: JsonObject) -> Iterator[Transcript]:
        graded = validated(GradedTrial, record)
        if graded.key.confirmation:  # Only failed questions have them, so they would bias pass@k.
            return
        question, variant, repeat = graded.key
        task = self._questions.get(question, str(question + 1))
        task += self._variants.get(variant, f"@{variant + 1}" if variant else "")
        passed = {"pass": True, "fail": False, "error": None}[graded.outcome]
        transcript = Transcript(f"{task}#{repeat + 1}", steps_of(graded.trial), line, task, passed)
        if passed is None:
            # Held back, since a resumed run tries it again further down.
            self._errored[graded.key] = transcript
        else:
            self._errored.pop(graded.key, None)
            yield transcript

    def finish(self) -> Iterator[Transcript]:
        yield from self._errored.values()
