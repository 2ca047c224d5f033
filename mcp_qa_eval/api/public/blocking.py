"""Runs async work for a caller that is not async."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from anyio.from_thread import start_blocking_portal

Result = TypeVar("Result")


def wait_for(work: Callable[[], Awaitable[Result]]) -> Result:
    """On a thread of its own, since the caller's may have a loop already.

    Ctrl-C cancels the work, and is raised once that has cleaned up.
    """
    with start_blocking_portal() as portal:
        return portal.call(work)
