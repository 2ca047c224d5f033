"""The simulated input cost of the bundled questions, with and without prompt caching."""

from collections.abc import Iterator

from benchmarks.bundled import TOKEN, demo_process, following_proofs, run_bundled
from benchmarks.results import Cases, at_most, table
from benchmarks.sections import Choices, Measurements

TITLE = "Input cost (simulated)"
_TARGET = 0.35
_UNCACHED = "`--no-cache`"
_FLAGS = {_UNCACHED: ("--no-cache",), "Default": ()}
_PRICES = {"input_tokens": 1, "cache_creation_input_tokens": 1.25, "cache_read_input_tokens": 0.1}


def measure(choices: Choices) -> Measurements:
    with demo_process() as url:
        policy = following_proofs(url)
        for name in choices.alternating(list(_FLAGS)):
            _, bills = run_bundled(policy, "--url", url, "--token", TOKEN, "--repeat", "3", *_FLAGS[name])
            tokens: dict[str, float] = {kind: sum(bill[kind] for bill in bills) for kind in _PRICES}
            cost = sum(tokens[kind] * price for kind, price in _PRICES.items())
            yield "Bundled questions, `--repeat 3`", name, tokens | {"cost": cost}


def tables(cases: Cases) -> Iterator[str]:
    head = ("Plain tokens", "Written", "Read", "Cost in plain tokens", f"Ratio (at most {_TARGET})")
    for case, subjects in cases.items():
        uncached = subjects[_UNCACHED].median("cost")
        rows = [
            (
                name,
                *map(rounds.spread, (*_PRICES, "cost")),
                "" if name == _UNCACHED else at_most(rounds.median("cost") / uncached, _TARGET),
            )
            for name, rounds in subjects.items()
        ]
        yield table((case, *head), rows)
