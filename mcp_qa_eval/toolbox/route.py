"""One way to reach a server."""

from collections.abc import Callable
from dataclasses import dataclass

from mcp.client import Transport


@dataclass(frozen=True)
class Route:
    name: str
    """The subject of a message's first sentence."""
    transport: Callable[[], Transport]
    one_stream: bool
    """Every answer comes down one stream, so the session ends with it."""
    sign_in_seconds: float = 0
    """Added to every deadline, where a person may have to sign in."""
    last_words: Callable[[], str] | None = None
    """For a child process: the end of its stderr."""

    @property
    def is_process(self) -> bool:
        return self.last_words is not None
