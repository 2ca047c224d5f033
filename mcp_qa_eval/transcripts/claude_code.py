"""Claude Code's own JSONL, in which one session takes many lines."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from mcp_qa_eval.checks.rules import AgentStep
from mcp_qa_eval.core.frozen import Frozen, JsonObject
from mcp_qa_eval.transcripts.transcript import Transcript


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


class _Link(Frozen):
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
    details: Any = Field(default=None, alias="toolUseResult")


@dataclass
class _Thread:
    line: int
    steps: list[AgentStep] = field(default_factory=list)
    waiting: dict[str, int] = field(default_factory=dict)
    prompted: bool = False

    def hear_agent(self, turn: _Turn) -> None:
        for block in turn.message.content:
            if block.type == "tool_use":
                self.waiting[block.id] = len(self.steps)
                self.steps.append(AgentStep(block.name, block.input, prompted=self.prompted))
                self.prompted = False
            elif block.type == "text" and block.text.strip():
                self.steps.append(AgentStep(said=block.text))

    def hear_user(self, turn: _Turn) -> None:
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
        link = _Link.model_validate(record)
        if link.uuid in self._seen:
            return
        if link.session and link.session != self._session:
            # A resumed session has a new id, but goes on from the old one's last line.
            if link.parent not in self._seen:
                yield from self.finish()
            self._session = link.session
        if link.uuid:
            self._seen.add(link.uuid)
        thread = self._threads.setdefault(link.agent, _Thread(line))
        match record:
            case {"type": "assistant"}:
                thread.hear_agent(_Turn.model_validate(record))
            case {"type": "user"}:
                thread.hear_user(_Turn.model_validate(record))
            case {"attachment": {"type": "file", "filename": str(path)}}:
                thread.steps.append(AgentStep("Read", {"file_path": path}, prompted=True))

    def finish(self) -> Iterator[Transcript]:
        threads, self._threads, self._seen = self._threads, {}, set()
        for agent, thread in threads.items():
            if thread.steps:
                name = f"{self._session}/{agent}" if agent else self._session
                yield Transcript(name, tuple(thread.steps), thread.line)
