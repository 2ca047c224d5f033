"""The rate at which all workers together may send, learned from HTTP 429."""

from collections import deque

import anyio

_SEARCH = 1.06
_CREEP = 1.004
_SLOW_DOWN = 0.9
_HEADROOM = 1.2
_MEMORY_SECONDS = 4
_BRIEF_SECONDS = 2


class Pace:
    """No limit until the first 429, which pauses everyone. After that, requests go out evenly spaced.

    The rate climbs fast until the next 429, then hovers just above what the API has lately accepted: up a
    little for each request, down a step for each refusal. From then on only a long `retry-after` pauses
    everyone. It comes in whole seconds, so pausing for each would leave much of the allowance unused.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._line = anyio.Lock(fast_acquire=True)
        self._rate: float | None = None
        self._growth = _SEARCH
        self._next_turn = 0.0
        self._paused_until = 0.0
        self._accepted: deque[float] = deque()
        """When each recent request went out, unless it has been refused."""

    async def turn(self) -> float:
        """Wait until a request may go. Returns the time, for `refused`."""
        if self._rate is not None:
            async with self._line:
                if self._next_turn > anyio.current_time():
                    self._rate *= (
                        self._growth
                    )  # Only a rate that holds someone back has been put to the test.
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
            self._growth = _CREEP
            self._rate = max(self._rate * _SLOW_DOWN, min(self._rate, accepted_rate * _HEADROOM), 1)
