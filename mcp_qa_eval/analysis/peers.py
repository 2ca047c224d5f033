"""What the other trials of a question show: a path that passed, or an answer that they agree on."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import count, takewhile

from mcp_qa_eval.checks.grading import as_asked
from mcp_qa_eval.core.good_path import GoodPath
from mcp_qa_eval.core.question import Match, Question
from mcp_qa_eval.core.run import Run
from mcp_qa_eval.core.text import folded
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.proofs.tracing import trace

_MOST_PASSES = 5


class Peers:
    """All trials of one question on one target. They are read when first needed, and none is kept."""

    def __init__(
        self, question: Question, server: Server, read: Callable[[], Iterable[GradedTrial]] = tuple
    ) -> None:
        self._question, self._server, self._read = question, server, read

    @cached_property
    def _found(self) -> tuple[list[GoodPath | None], Counter[str]]:
        paths: list[GoodPath | None] = []
        answers: Counter[str] = Counter()
        for graded in self._read():
            if graded.outcome != "error":
                answers[folded(graded.trial.answer or "")] += 1
            if graded.outcome == "pass" and len(paths) < _MOST_PASSES:
                question = as_asked(self._question, graded.trial, Match())
                paths.append(trace("trial", question, graded.trial.exchanges, self._server))
        return paths, answers

    @property
    def path(self) -> GoodPath | None:
        """The shortest, which has the fewest detours."""
        return min(filter(None, self._found[0]), key=lambda path: len(path.waypoints), default=None)

    def giving(self, answer: str) -> int:
        return self._found[1][folded(answer)]

    def agreeing_on(self, answer: str) -> int:
        """How many gave it. 0 unless none passed, and at least two, and two in three, did."""
        passes, answers = self._found
        agreeing = answers[folded(answer)]
        return agreeing if not passes and agreeing >= 2 and 3 * agreeing >= 2 * answers.total() else 0


class PeerFinder:
    """For a run that is read question by question."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._position = -1
        self._by_target: dict[str, Peers] = {}

    def of(self, key: TrialKey) -> Peers:
        header = self._run.header
        if key.question != self._position:
            self._position, self._by_target = key.question, {}
        variant = header.variants[key.variant]
        if variant.target not in self._by_target:
            read = partial(self._trials, key.question, variant.target)
            self._by_target[variant.target] = Peers(header.questions[key.question], variant.server, read)
        return self._by_target[variant.target]

    def _trials(self, position: int, target: str) -> Iterator[GradedTrial]:
        run = self._run
        for index, variant in enumerate(run.header.variants):
            if variant.target == target:
                first = TrialKey(position, index, 0)
                yield from filter(
                    None, (run.trial(first._replace(repeat=n)) for n in range(run.header.repeat))
                )
                yield from filter(None, takewhile(bool, (run.trial(first.confirming(n)) for n in count(1))))
