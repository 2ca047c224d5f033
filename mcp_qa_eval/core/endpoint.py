"""How to reach a running server, and the Target that starts one."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol

from pydantic import Field, SkipValidation

from mcp_qa_eval.core.tools import ToolCall, matches_any
from mcp_qa_eval.core.validation import Frozen

Workaround = Literal["stdout", "discover", "redirect", "session", "text", "cursor", "task", "structured"]
Workarounds = dict[Workaround, str]
"""What the client has had to work around, each with the first example of it."""


class OAuth(Frozen):
    """Client credentials where there is a secret and no `browser`; otherwise sign-in in a browser."""

    browser: bool = False
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    issuer: str | None = None
    scopes: tuple[str, ...] = ()
    redirect_uri: str | None = None


class Endpoint(Frozen):
    reads: tuple[str, ...] = ()
    """Globs of the tools that the target's config declares read-only."""
    include_tools: tuple[str, ...] | None = None
    exclude_tools: tuple[str, ...] = ()
    """With `include_tools`, globs for the tools that a model is offered."""
    errors: tuple[str, ...] | None = None
    """Regexes for the results that are errors though they are not marked so. None for our own."""
    outages: tuple[str, ...] = ()
    """Regexes for the errors that are outages, beside our own."""
    variables: dict[str, str] = {}
    """What each `{{NAME}}` stands for at this start."""
    first_call: ToolCall | None = None
    """Must succeed before anything else, since some servers never answer 401."""
    workarounds: SkipValidation[Workarounds] = Field(default_factory=dict)
    """The client adds to it. Every start of one target shares it, so that nothing is learnt twice."""

    def offers(self, tool: str) -> bool:
        included = self.include_tools is None or matches_any(tool, self.include_tools)
        return included and not matches_any(tool, self.exclude_tools)


class HttpEndpoint(Endpoint):
    url: str = Field(repr=False)
    transport: Literal["http", "sse"] | None = None
    """None to try both."""
    token: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    fetch_headers: Callable[[], Awaitable[dict[str, str]]] | None = None
    """Gives secret headers for one connection, which override `headers`."""
    oauth: OAuth | None = None
    ca_bundle: Path | None = None


class StdioEndpoint(Endpoint):
    command: str
    args: tuple[str, ...] = Field(default=(), repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    cwd: Path | None = None


class Target(Protocol):
    @property
    def name(self) -> str:
        """For reports. It holds no secret, and nothing that differs between two starts."""
        ...

    @property
    def throwaway(self) -> bool:
        """Every start gives a server of its own in its seeded state, so writing to it harms nothing."""
        ...

    @property
    def address(self) -> str:
        """Its URL, command or image, without secrets. That may change while its name in a config stays."""
        ...

    @property
    def lock_ignore(self) -> tuple[str, ...]:
        """Field names and regexes for what varies by itself in its results."""
        ...

    @property
    def variables(self) -> Mapping[str, str]:
        """Its `vars`, and `--var`. A value may hold `{scratch}`, which each start's endpoint fills in."""
        ...

    def is_credential(self, variable: str, value: str) -> bool:
        """Whether this variable of the environment holds one of the target's own secrets."""
        ...

    def start(self) -> AbstractAsyncContextManager[HttpEndpoint | StdioEndpoint]:
        """Start a server, and remove it on any exit. May be entered many times at once."""
        ...
