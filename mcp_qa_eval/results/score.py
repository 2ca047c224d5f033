"""What `score` finds: each transcript's violations, and totals that keep no transcript."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from mcp_qa_eval.checks.rules import RULES, Violation
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import RuleName
from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.results import OverallVerdict, Result, json_keys
from mcp_qa_eval.results.statistics import Share, pass_at_k

_USUAL_K = (1, 2, 3, 5, 10, 100)
_TASKS_NAMED = 20


class BadLine(Frozen):
    line: int
    message: str


class ScoredTranscript(Frozen):
    session_id: str
    task_id: str | None
    line: int
    passed: bool | None
    steps: int
    violations: tuple[Violation, ...]


class TaskScore(Frozen):
    task_id: str
    attempts: int
    """Its transcripts whose outcome is known."""
    passed: int
    pass_at_k: dict[int, float]


class MeanScore(Frozen):
    k: int
    pass_at_k: float
    tasks: int
    """How many had the k attempts that it needs."""


@json_keys("transcripts", "with_violations", "bad_lines", "by_rule")
class ScoreTotals:
    """Keeps two numbers for each task, and nothing for a transcript."""

    def __init__(self) -> None:
        self.transcripts = 0
        self.with_violations = 0
        self.bad_lines = 0
        self.by_rule: dict[RuleName, int] = dict.fromkeys(RULES, 0)
        self._attempts: Counter[str] = Counter()
        self._passes: Counter[str] = Counter()

    def add(self, item: ScoredTranscript | BadLine) -> None:
        if isinstance(item, BadLine):
            self.bad_lines += 1
            return
        self.transcripts += 1
        self.with_violations += bool(item.violations)
        for violation in item.violations:
            self.by_rule[violation.rule] += 1
        if item.task_id is not None and item.passed is not None:
            self._attempts[item.task_id] += 1
            if item.passed:
                self._passes[item.task_id] += 1

    @property
    def task_count(self) -> int:
        return len(self._attempts)

    def tasks(self, ks: Sequence[int] = ()) -> Iterator[TaskScore]:
        """With pass@k for each of these k, or of the usual ones, that a task's attempts allow."""
        return (self._task(task_id, ks) for task_id in self._attempts)

    def means(self, ks: Sequence[int] = ()) -> list[MeanScore]:
        sums: defaultdict[int, float] = defaultdict(float)
        tasks: Counter[int] = Counter()
        for task in self.tasks(ks):
            for k, chance in task.pass_at_k.items():
                sums[k] += chance
                tasks[k] += 1
        return [MeanScore(k=k, pass_at_k=sums[k] / tasks[k], tasks=tasks[k]) for k in sorted(tasks)]

    def task(self, task_id: str, k: int | None = None) -> TaskScore:
        """With pass@k for the given k, or for each usual k that its attempts allow."""
        attempts = self._attempts[task_id]
        if not attempts:
            raise SetupError(f"No transcript with an outcome has the task id {task_id}.{self._hint(task_id)}")
        if k is not None and not 1 <= k <= attempts:
            raise SetupError(f"{task_id} has {count(attempts, 'attempt')}. Give a k from 1 to {attempts}.")
        return self._task(task_id, [k] if k else ())

    def _task(self, task_id: str, ks: Sequence[int]) -> TaskScore:
        attempts, passed = self._attempts[task_id], self._passes[task_id]
        sizes = [size for size in ks or _USUAL_K if size <= attempts]
        chances = {size: pass_at_k(Share(hits=passed, total=attempts), size) for size in sizes}
        return TaskScore(task_id=task_id, attempts=attempts, passed=passed, pass_at_k=chances)

    def _hint(self, task_id: str) -> str:
        if not self._attempts:
            return " Give each transcript a task_id and a final_outcome."
        named = ", ".join(map(shorten, islice(self._attempts, _TASKS_NAMED)))
        more = ", …" if len(self._attempts) > _TASKS_NAMED else ""
        return f"{did_you_mean(task_id, self._attempts)} The task ids are: {named}{more}"


@json_keys("format", "file", "transcripts", "bad_lines", "tasks", "means", "totals")
class ScoreResult(Result):
    """A stream, so that memory does not grow with the file. Go through `transcripts` before the rest."""

    def __init__(
        self, file: str, items: Iterator[ScoredTranscript | BadLine], ks: Sequence[int] = ()
    ) -> None:
        self.file = file
        self.ks = ks
        self.totals = ScoreTotals()
        self._items = items
        self._bad_lines: list[tuple[int, str]] = []

    @property
    def transcripts(self) -> Iterator[ScoredTranscript]:
        for item in self._items:
            self.totals.add(item)
            if isinstance(item, BadLine):
                self._bad_lines.append((item.line, sys.intern(item.message)))
            else:
                yield item

    @property
    def bad_lines(self) -> Iterator[BadLine]:
        return (BadLine(line=line, message=message) for line, message in self._bad_lines)

    @property
    def tasks(self) -> Iterator[TaskScore]:
        return self.totals.tasks(self.ks)

    @property
    def means(self) -> list[MeanScore]:
        return self.totals.means(self.ks)

    @property
    def verdict(self) -> OverallVerdict:
        return "incomplete" if self._bad_lines else "fail" if self.totals.with_violations else "pass"

    @property
    def outages(self) -> Sequence[str]:
        return [f"{self.file}:{line}: {message}" for line, message in self._bad_lines]
