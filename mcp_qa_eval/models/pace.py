"""The rate at which all workers together may send, learned from HTTP 429."""

import anyio

_SLOW_DOWN = 0.92
_SEARCH = 1.08
_CREEP = 1.004
_BRIEF_SECONDS = 2
_REFUSALS_IN_A_ROW = 4


class Pace:
    """No limit until the first 429, which pauses everyone. After that, requests go out evenly spaced.

    The rate climbs fast until the next 429, then hovers: down a step for each refusal, up a little for each
    request. A lone, brief 429 no longer pauses everyone, since `retry-after` comes in whole seconds, and
    pausing for each would leave much of the allowance unused.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._line = anyio.Lock(fast_acquire=True)
        self._rate: float | None = None
        self._growth = _SEARCH
        self._began = 0.0
        self._next_turn = 0.0
        self._paused_until = 0.0
        self._changed_at = 0.0
        self._sent = 0
        self._refused = 0
        self._last_refused = 0
        self._in_a_row = 0

    async def turn(self) -> tuple[int, float]:
        """Wait until a request may go. The ticket is for `refused`."""
        if self._rate is not None:
            async with self._line:
                while (wait := max(self._next_turn, self._paused_until) - anyio.current_time()) > 0:
                    await anyio.sleep(wait)
                gap = 1 / self._rate
                # Counted from the planned time where that is close, so that late wake-ups don't add up.
                self._next_turn = max(self._next_turn, anyio.current_time() - gap / 2) + gap
                self._rate = min(self._rate * self._growth, 1e6)
        self._began = self._began or anyio.current_time()
        self._sent += 1
        return self._sent, anyio.current_time()

    def refused(self, ticket: tuple[int, float], wait: float) -> None:
        number, sent_at = ticket
        now = anyio.current_time()
        self._refused += 1
        self._in_a_row = self._in_a_row + 1 if number == self._last_refused + 1 else 1
        self._last_refused = number
        if not wait:
            return
        if self._rate is None or wait > _BRIEF_SECONDS or self._in_a_row >= _REFUSALS_IN_A_ROW:
            self._paused_until = max(self._paused_until, now + wait)
        if sent_at < self._changed_at:
            return
        self._changed_at = now
        accepted_rate = (self._sent - self._refused) / (now + wait - self._began)
        if self._rate is None:
            self._rate = max(accepted_rate, self._concurrency / wait)
        else:
            # The floor is for 429s that have nothing to do with our rate, as when a key is shared.
            self._rate = max(self._rate * _SLOW_DOWN, min(self._rate, accepted_rate / 2), 1 / wait)
            self._growth = _CREEP
