"""Bounded concurrency whose failures arrive bare, and a bridge for callers that are not async."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

Item = TypeVar("Item")
Result = TypeVar("Result")


async def for_each(items: Iterable[Item], work: Callable[[Item], Awaitable[object]], limit: int) -> None:
    """Work through `items` in order, `limit` at a time. The first failure cancels the rest and is raised."""
    queue = iter(items)

    async def worker(first: Item) -> None:
        await work(first)
        for item in queue:
            await work(item)

    try:
        async with anyio.create_task_group() as workers:
            for _, first in zip(range(limit), queue, strict=False):
                workers.start_soon(worker, first)
    except ExceptionGroup as failures:
        failure = failures.exceptions[0]
    else:
        return
    raise failure


async def gather(
    items: Iterable[Item], work: Callable[[Item], Awaitable[Result]], limit: int
) -> list[Result]:
    """Like `for_each`, and returns the results in the items' order."""
    results: dict[int, Result] = {}

    async def keep(numbered: tuple[int, Item]) -> None:
        results[numbered[0]] = await work(numbered[1])

    await for_each(enumerate(items), keep, limit)
    return [results[position] for position in range(len(results))]


def wait_for(work: Callable[[], Awaitable[Result]]) -> Result:
    """On a thread of its own, since the caller's may have a loop already.

    Ctrl-C cancels the work, and is raised once that has cleaned up.
    """
    with start_blocking_portal() as portal:
        return portal.call(work)
