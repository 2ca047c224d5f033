"""Rate limits, on a clock that jumps ahead whenever everyone waits, so the figures are exact and quick."""

import asyncio
import math
import random
import selectors

import pytest

from mcp_qa_eval.core.errors import FatalModelError, ModelError
from mcp_qa_eval.models.faults import Fault, Kind
from mcp_qa_eval.models.retries import BACKOFF_SECONDS, LONGEST_WAIT_SECONDS, Retrier


class JumpingClock(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        self.now += timeout + 1e-9
        return []


def simulate(admit, *, requests, workers, latency=0.25):
    """Returns the seconds taken, the time of each try, and the errors."""
    clock = JumpingClock()
    start, tries, errors = clock.now, [], []
    random.seed(1)

    async def send(previous):
        tries.append(clock.now - start)
        await asyncio.sleep(0.002)
        admit(clock.now - start)
        await asyncio.sleep(latency * random.uniform(0.8, 1.2))

    async def work(retrier, queue):
        for prompt in queue:
            try:
                await retrier.run(send, str(prompt))
            except ModelError as error:
                errors.append(error)

    async def main():
        retrier, queue = Retrier(lambda: "The model", "", workers), iter(range(requests))
        await asyncio.gather(*(work(retrier, queue) for _ in range(workers)))

    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(main())
    return clock.now - start, tries, errors


def bucket(rate, burst, told=math.ceil):
    level, last = burst, 0

    def admit(now):
        nonlocal level, last
        level, last = min(burst, level + (now - last) * rate), now
        if level < 1:
            raise Fault(Kind.RATE_LIMIT, "429", told((1 - level) / rate))
        level -= 1

    return admit


def sliding_window(rate):
    admitted = []

    def admit(now):
        if len(admitted) >= rate and now - admitted[-rate] < 1:
            raise Fault(Kind.RATE_LIMIT, "429", 1)
        admitted.append(now)

    return admit


def fixed_window(rate):
    admitted = []

    def admit(now):
        if admitted[-rate:].count(int(now)) == rate:
            raise Fault(Kind.RATE_LIMIT, "429", 1)
        admitted.append(int(now))

    return admit


LIMITERS = {
    "bucket": lambda rate: bucket(rate, rate),
    "small bucket": lambda rate: bucket(rate, 2),
    "exact retry-after": lambda rate: bucket(rate, rate, told=float),
    "no retry-after": lambda rate: bucket(rate, rate, told=lambda wait: None),
    "sliding window": sliding_window,
    "fixed window": fixed_window,
}


@pytest.mark.parametrize("limiter", LIMITERS)
@pytest.mark.parametrize(("rate", "workers", "latency"), [(2, 10, 1), (20, 10, 0.25), (40, 32, 0.01)])
def test_comes_close_to_the_allowed_rate(limiter, rate, workers, latency):
    requests = max(100, rate * 30)
    seconds, tries, errors = simulate(
        LIMITERS[limiter](rate), requests=requests, workers=workers, latency=latency
    )
    assert errors == []
    # Evenly spaced requests miss the moments at which so small a window opens.
    share = 0.8 if (limiter, rate) == ("sliding window", 2) else 0.9
    assert requests / seconds >= share * rate
    assert len(tries) < 2 * requests


def refuse_once(at, fault):
    pending = [fault]

    def admit(now):
        if now >= at and pending:
            raise pending.pop()

    return admit


def test_one_429_pauses_every_worker_and_then_they_recover():
    unhindered, _, _ = simulate(lambda now: None, requests=800, workers=10)
    seconds, tries, _ = simulate(refuse_once(1, Fault(Kind.RATE_LIMIT, "429", 3)), requests=800, workers=10)
    assert [at for at in tries if 1.3 < at < 4] == []
    assert seconds < unhindered + 3 + 2


def test_429s_that_ignore_our_rate_do_not_bring_it_to_a_crawl():
    def admit(now):
        if random.random() < 0.1:
            raise Fault(Kind.RATE_LIMIT, "429", 1)

    seconds, _, errors = simulate(admit, requests=500, workers=10)
    assert errors == []
    assert 500 / seconds > 5


@pytest.mark.parametrize(("asked", "waited"), [(7, 7), (86_400, LONGEST_WAIT_SECONDS)])
def test_retry_after_is_obeyed_up_to_a_bound(asked, waited):
    _, tries, _ = simulate(refuse_once(0, Fault(Kind.TRANSIENT, "503", asked)), requests=1, workers=1)
    assert tries == pytest.approx([0, waited], abs=0.01)


@pytest.mark.parametrize("kind", [Kind.TRANSIENT, Kind.RATE_LIMIT])
def test_an_api_that_stays_down_costs_one_back_off_for_all(kind):
    def admit(now):
        raise Fault(kind, "down")

    seconds, _, errors = simulate(admit, requests=1000, workers=10)
    assert sum(isinstance(error, FatalModelError) for error in errors) == 998
    assert sum(BACKOFF_SECONDS) * 0.7 < seconds < sum(BACKOFF_SECONDS) * 3
