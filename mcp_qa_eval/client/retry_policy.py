"""How long to wait for a server, and how often to try again."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Patience:
    """Every time is in seconds."""

    pauses: tuple[float, ...] = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 4.0)
    """Before each retry."""
    retry_after: float = 60
    """The most that one call waits in all because `Retry-After` says so."""
    handshake: float = 15
    """The least time to connect in, however short the tool timeout. The SDK's first probe may take 10."""
    launch: float = 30
    """The same for a command, which may have to download itself first."""
    check: float = 5
    """For a server to show that it still answers, after a call hung."""
