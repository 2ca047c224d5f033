"""When to try a failed request again, slow down or give up."""

import logging
import random
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from mcp_qa_eval.core.errors import (
    ContextOverflowError,
    EvalError,
    FatalModelError,
    MalformedCallError,
    ModelError,
)
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.models.faults import Fault, Kind

_FAST_GROWTH = 1.06
_SLOW_GROWTH = 1.004
_SLOW_DOWN = 0.9
_HEADROOM = 1.2
_MEMORY_SECONDS = 4
_BRIEF_SECONDS = 2

log = logging.getLogger(__name__)

BACKOFF_SECONDS: tuple[float, ...] = (0.5, 1, 2, 4, 8, 8, 8)
LONGEST_WAIT_SECONDS = 60.0
LONGEST_REPLY_SECONDS = 3600
_MOST_TRIES = 60
_FAILED_PROMPTS = 3
"""When this many different prompts fail in a row, the API is taken to be down."""

T = TypeVar("T")


class RateLimiter:
    """No limit until the first 429, which pauses everyone. After that, requests go out evenly spaced.

    The rate climbs fast until the next 429, then hovers just above what the API has lately accepted: up a
    little for each request, down a step for each refusal. From then on only a long `retry-after` pauses
    everyone. It comes in whole seconds, so pausing for each would leave much of the quota unused.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._queue = anyio.Lock(fast_acquire=True)
        self._rate: float | None = None
        self._growth = _FAST_GROWTH
        self._next_turn = 0.0
        self._paused_until = 0.0
        self._accepted: deque[float] = deque()
        """When each recent request went out, unless it has been refused."""

    async def turn(self) -> float:
        """Wait until a request may go. Returns the time, for `refused`."""
        if self._rate is not None:
            async with self._queue:
                if self._next_turn > anyio.current_time():
                    # Raise the rate only while it is making requests wait.
                    self._rate *= self._growth
                while (wait := max(self._next_turn, self._paused_until) - anyio.current_time()) > 0:
                    await anyio.sleep(wait)
                gap = 1 / self._rate
                # Counted from the planned time where that is close, so that late wake-ups don't add up.
                self._next_turn = max(self._next_turn, anyio.current_time() - gap / 2) + gap
        now = anyio.current_time()
        self._accepted.append(now)
        while self._accepted[0] < now - _MEMORY_SECONDS:
            self._accepted.popleft()
        return now

    def refused(self, sent_at: float, wait: float) -> None:
        now = anyio.current_time()
        if sent_at in self._accepted:
            self._accepted.remove(sent_at)
        if not wait:
            return
        span = max(1, now - self._accepted[0]) if self._accepted else 1
        accepted_rate = len(self._accepted) / span
        if self._rate is None:
            self._paused_until = now + wait
            self._rate = max(accepted_rate, self._concurrency)
        elif self._accepted and sent_at >= self._paused_until:
            # With nothing accepted there is nothing to learn, and each worker is waiting already.
            if wait > _BRIEF_SECONDS:
                self._paused_until = now + wait
            self._growth = _SLOW_GROWTH
            self._rate = max(self._rate * _SLOW_DOWN, min(self._rate, accepted_rate * _HEADROOM), 1)


class Retrier:
    def __init__(self, subject: Callable[[], str], key_advice: str, concurrency: int) -> None:
        self._subject = subject
        self._key_advice = key_advice
        self._limiter = RateLimiter(concurrency)
        self._successes = 0
        self._failed_prompts: set[str] = set()
        self._announced: set[Kind] = set()
        self._in_flight: set[anyio.CancelScope] = set()
        self._fatal: str | None = None

    async def run(self, send: Callable[[Fault | None], Awaitable[T]], prompt: str) -> T:
        """`send` makes one try, and is told how the one before it failed."""
        if self._fatal is None:
            with anyio.CancelScope() as scope:
                self._in_flight.add(scope)
                try:
                    return await self._retry(send)
                except Fault as fault:
                    # Not chained: the SDK's error holds the request, and so the key.
                    raise self._give_up(fault, prompt) from None
                finally:
                    self._in_flight.discard(scope)
        raise FatalModelError(self._fatal)

    async def _retry(self, send: Callable[[Fault | None], Awaitable[T]]) -> T:
        previous: Fault | None = None
        tries = failures = 0
        successes = self._successes
        while True:
            sent_at = await self._limiter.turn()
            try:
                with anyio.fail_after(LONGEST_REPLY_SECONDS):
                    result = await send(previous)
            except TimeoutError:
                previous = Fault(Kind.ENDLESS, f"one reply took over {LONGEST_REPLY_SECONDS // 60} minutes")
            except Fault as fault:
                previous = fault
            else:
                self._successes += 1
                self._failed_prompts.clear()
                return result
            tries += 1
            if previous.kind is Kind.RATE_LIMIT and self._successes > successes:
                failures = 0  # Others are getting through, so this is a queue and not an outage.
            successes = self._successes
            transient = previous.kind in (Kind.TRANSIENT, Kind.RATE_LIMIT)
            if not transient or failures == len(BACKOFF_SECONDS) or tries == _MOST_TRIES:
                raise previous
            wait = _wait_after(previous, failures)
            failures += 1
            if previous.kind is Kind.RATE_LIMIT:
                self._limiter.refused(sent_at, wait)
            self._announce(previous)
            await anyio.sleep(wait)

    def _announce(self, fault: Fault) -> None:
        if fault.kind not in self._announced:
            self._announced.add(fault.kind)
            action = "Slowing down" if fault.kind is Kind.RATE_LIMIT else "Trying again"
            log.warning("%s", redact(f"{self._subject()}: {fault}. {action}."))

    def _give_up(self, fault: Fault, prompt: str) -> EvalError:
        subject = redact(self._subject())
        if fault.kind is Kind.OVERFLOW:
            return ContextOverflowError(f"The conversation no longer fits the model ({fault}).")
        if fault.kind is Kind.MALFORMED_CALL:
            return MalformedCallError(f"{subject} gave {fault}.")
        if fault.kind is Kind.FLAGGED:  # The API is up, however many trials these cost.
            return ModelError(f"{subject} flagged this conversation ({fault}).")
        what, advice = {
            Kind.TRANSIENT: ("kept failing", "Check that it is up, and that the address is right."),
            Kind.RATE_LIMIT: ("stayed over its rate limit", "Try again later, or lower --concurrency."),
            Kind.ENDLESS: ("did not stop", ""),
            Kind.THIS_REQUEST: ("rejected the request", ""),
            Kind.SETTINGS: ("rejected the request", "Check that the model takes these tools and options."),
            Kind.CREDENTIALS: ("refused the credentials", self._key_advice),
            Kind.NOT_FOUND: ("was not found", "Check the model's name and the base URL."),
            Kind.SPEND_LIMIT: ("has reached a spend limit", "Raise the limit or add credit."),
        }[fault.kind]
        message = f"{subject} {what} ({fault}). {advice}".strip()
        self._failed_prompts.add(prompt)
        hopeless = fault.kind in (Kind.CREDENTIALS, Kind.NOT_FOUND, Kind.SPEND_LIMIT)
        never_worked = fault.kind is Kind.SETTINGS and not self._successes
        if not (hopeless or never_worked or len(self._failed_prompts) >= _FAILED_PROMPTS):
            return ModelError(message)
        self._fatal = self._fatal or message
        for scope in self._in_flight:
            scope.cancel()
        return FatalModelError(self._fatal)


def _wait_after(fault: Fault, failures: int) -> float:
    if fault.retry_after is not None:
        return min(fault.retry_after, LONGEST_WAIT_SECONDS)
    return BACKOFF_SECONDS[failures] * random.uniform(0.75, 1)
