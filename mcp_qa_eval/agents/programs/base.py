"""What every outside agent's program has: how it is checked, started and read."""

import json
import math
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import ClassVar, NamedTuple

import anyio

from mcp_qa_eval.core.errors import SetupError, quote_output
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.process import (
    MAX_OUTPUT_BYTES,
    child,
    end_marked,
    last_lines,
    output_file,
    tail,
)
from mcp_qa_eval.core.tools import STRUCTURED_LABEL, ToolResult
from mcp_qa_eval.core.trial import Task, Usage

SERVER_NAME = "sut"
CHECK_SECONDS = 90
UNTOLD = Usage.model_construct(dollars=None)

_MARK = "EVAL_AGENT_RUN"


class Choice(NamedTuple):
    model: str | None
    """None leaves it to the agent, as for the effort."""
    effort: str | None
    timeout: float


class Access(NamedTuple):
    """Where one trial's tools are."""

    url: str
    token: str
    config: Path


@dataclass(frozen=True)
class Launch:
    words: Sequence[str]
    stdin: str = ""
    env: Mapping[str, str] = field(default_factory=dict)


class Finished(NamedTuple):
    status: int | None
    """None if it ran out of time."""
    stdout: str
    stderr: str

    @property
    def events(self) -> Iterator[JsonObject]:
        for line in self.stdout.split("\n"):
            with suppress(ValueError, RecursionError):
                if isinstance(event := json.loads(line), dict):
                    yield event

    def last_words(self, without_events: bool = False) -> str:
        printed = [line for line in self.stdout.split("\n") if not (without_events and line.startswith('{"'))]
        return quote_output(last_lines("\n".join([*printed, self.stderr])[-(2**20) :]))


@dataclass(frozen=True)
class Output:
    reply: str = ""
    remarks: Sequence[str] = ()
    """What it told the user before its last reply."""
    usage: Usage = UNTOLD
    model: str | None = None
    error: str | None = None
    """It did not finish. Empty if it gave no reason."""
    withheld: str = ""
    """Why its model could call none of the tools."""
    is_connected: bool = True
    is_signed_out: bool = False


class Program(ABC):
    title: ClassVar[str]
    is_client: ClassVar[bool] = False
    tells_cost: ClassVar[bool] = False
    provider: ClassVar[str] = ""
    """The prefix with which `-m` names its vendor's models."""
    longest_result: ClassVar[float] = math.inf
    drops_text: ClassVar[bool] = False
    sign_in: ClassVar[str] = ""
    """How to."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.version: str | None = None
        self.caveats: tuple[str, ...] = ()

    @abstractmethod
    async def check(self) -> None:
        """Learn its version and caveats. Raises `SetupError`, with the fix."""

    @abstractmethod
    def launch(self, task: Task, choice: Choice, access: Access) -> Launch: ...

    @abstractmethod
    def read(self, finished: Finished, meta: JsonObject) -> Output:
        """`meta` came with its last call to the proxy."""

    def as_recorded(self, result: ToolResult) -> ToolResult:
        """Marked, if its model will not see all of it."""
        if self.drops_text and result.structured is not None and not result.is_error:
            is_long = len(json.dumps(result.structured, separators=(",", ":"))) > self.longest_result
            return result.but(
                lost_to_client="size" if is_long else "text" if STRUCTURED_LABEL in result.text else None
            )
        return result.but(lost_to_client="size") if len(result.text) > self.longest_result else result

    async def run(
        self, launch: Launch, timeout: float = CHECK_SECONDS, access: Access | None = None
    ) -> Finished:
        """A client runs in an empty folder. Whatever it started ends with it."""
        env = {**self.env, **launch.env, _MARK: token_hex(16)}
        if access:
            env |= {
                "EVAL_MCP_URL": access.url,
                "EVAL_MCP_TOKEN": access.token,
                "EVAL_MCP_CONFIG": str(access.config),
            }
        place = tempfile.TemporaryDirectory(ignore_cleanup_errors=True) if self.is_client else nullcontext("")
        with place as folder, tempfile.TemporaryFile() as stdin:
            stdin.write(launch.stdin.encode(errors="replace"))
            stdin.seek(0)
            async with (
                output_file() as stdout,
                output_file() as stderr,
                child(launch.words, Path(folder), env, stdin=stdin, stdout=stdout, stderr=stderr) as process,
            ):
                try:
                    with anyio.move_on_after(timeout):
                        await process.wait()
                    status = process.returncode
                finally:
                    await end_marked(process, _MARK, env[_MARK])
                return Finished(status, tail(stdout, MAX_OUTPUT_BYTES), tail(stderr))


class Client(Program):
    """A vendor's program, as the user installed it and signed in to it."""

    is_client = True
    command: ClassVar[str]
    oldest: ClassVar[str]
    """Before this version, it can't be kept from reading files."""
    package: ClassVar[str]

    async def check(self) -> None:
        install = f"npm install -g {self.package}@latest"
        if not (path := shutil.which(self.command, path=self.env.get("PATH"))):
            raise SetupError(f"{self.title} is not on PATH, as `{self.command}`. Install it: {install}")
        self.path = str(Path(path).absolute())
        asked = await self.ask("--version")
        if asked.status != 0 or not (found := re.search(r"\d+\.\d+\.\d+", asked.stdout)):
            raise SetupError(
                f"`{self.command} --version` gave no version. Install it again.{asked.last_words()}"
            )
        if _numbers(found[0]) < _numbers(self.oldest):
            raise SetupError(
                f"{self.title} {found[0]} is too old: {self.oldest} is needed. Update it: {install}"
            )
        self.version = found[0]
        await self.check_set_up()

    @abstractmethod
    async def check_set_up(self) -> None:
        """Its sign-in, and what of the user's it would load."""

    async def ask(self, *args: str) -> Finished:
        return await self.run(Launch([self.path, *args]))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def counts(usage: object, *keys: str) -> list[int]:
    told = usage if isinstance(usage, dict) else {}
    return [number if isinstance(number := told.get(key), int) and number > 0 else 0 for key in keys]
