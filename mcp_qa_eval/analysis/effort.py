"""What the answers cost in calls and tokens, and the detours that made them dearer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, Literal

from mcp_qa_eval.client.error_text import says_nothing_found
from mcp_qa_eval.core.json_values import leaves
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import Exchange, Server
from mcp_qa_eval.core.trial import GradedTrial
from mcp_qa_eval.proofs.pages import ENVELOPES
from mcp_qa_eval.results.comparison import Growth
from mcp_qa_eval.results.questions import Detour, TrialResult
from mcp_qa_eval.results.statistics import Sample, rose_beyond_noise

Measure = Literal["calls", "tokens"]
MEASURES: tuple[Measure, ...] = ("calls", "tokens")

_LONGEST_EMPTY = 400
_ABOUT_THE_SEARCH = frozenset(
    {"page", "limit", "offset", "size", "took", "ms", "success", "ok", "hint", "query"}
)
# Rarer than this, finding nothing is an ordinary part of looking.
_DETOUR_SHARE = 1 / 3


def sample(trials: Sequence[TrialResult], measure: Measure) -> Sample:
    """As recorded: that a replay was free says nothing about what users pay."""
    return Sample.of([each.calls if measure == "calls" else each.recorded_cost.tokens for each in trials])


def growth(measure: Measure, questions: Sequence[tuple[Sample, Sample]]) -> Growth | None:
    """None if there was nothing to grow from, or if one side's tokens were not reported."""
    before, after = (fmean(pair[side].mean for pair in questions) if questions else 0 for side in (0, 1))
    if not before or (measure == "tokens" and not after):
        return None
    smaller_first = questions if after >= before else [(second, first) for first, second in questions]
    return Growth(measure, before, after, rose_beyond_noise(smaller_first))


def found_nothing(exchange: Exchange, server: Server) -> bool:
    """A read gave an empty list, or said so in words. A record with an empty list in it is something."""
    result = exchange.result
    if len(result.text) > _LONGEST_EMPTY or result.images or not exchange.succeeded:
        return False
    tool = server.tool(exchange.call.name)
    return bool(tool and tool.read_only) and _is_nothing(result.data, set(leaves(exchange.call.arguments)))


def _is_nothing(data: Any, arguments: set[str | float]) -> bool:
    if isinstance(data, str):
        return says_nothing_found(data)
    if not isinstance(data, dict):
        return data in (None, [])
    data = {key: value for key, value in data.items() if not (key in ENVELOPES and isinstance(value, dict))}
    rest = {key: value for key, value in data.items() if not _is_nothing(value, arguments)}
    return (len(rest) < len(data) or not data) and all(
        not isinstance(value, dict | list)
        and (
            not value
            or value in {"ok", "success", *arguments}
            or not _ABOUT_THE_SEARCH.isdisjoint(words_of(key))
        )
        for key, value in rest.items()
    )


class Detours:
    """Takes one variant's trials one at a time."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._calls: Counter[str] = Counter()
        self._empty: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._then: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, graded: GradedTrial) -> None:
        if graded.outcome == "pass":
            self._add_calls(made for made in graded.trial.exchanges if made.sent)

    def _add_calls(self, exchanges: Iterable[Exchange]) -> None:
        fruitless: set[str] = set()
        for made in exchanges:
            name = made.call.name
            self._calls[name] += 1
            if made.result.failed or found_nothing(made, self._server):
                (self._failed if made.result.failed else self._empty)[name] += 1
                fruitless.add(name)
            else:
                while fruitless:
                    self._then[fruitless.pop()][name] += 1

    def found(self) -> Iterator[Detour]:
        """The most wasted calls first."""
        for tool, wasted in (self._empty + self._failed).most_common():
            if self._then[tool] and wasted >= _DETOUR_SHARE * self._calls[tool]:
                [(then, _)] = self._then[tool].most_common(1)
                yield Detour(tool, self._calls[tool], self._empty[tool], self._failed[tool], then)
