"""Live progress on stderr: a bar on a terminal, lines in a log."""

from collections import Counter
from contextlib import ExitStack

from mcp_qa_eval.cli.output import say, stderr
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.trial import GradedTrial

_MOST_LINES = 50


class LiveProgress(ExitStack):
    def __init__(self, *, bar: bool) -> None:
        super().__init__()
        self._wants_bar = bar and stderr.is_terminal
        self._outcomes: Counter[str] = Counter()

    def begin(self, header: Header, trials: int) -> None:
        self._header, self._total = header, trials
        models = ", ".join(dict.fromkeys(variant.model or "no model" for variant in header.variants))
        targets = ", ".join(dict.fromkeys(variant.target for variant in header.variants))
        say(f"Running {count(trials, 'trial')} on {targets}, with {models}.")
        if self._wants_bar:
            from rich.progress import (
                BarColumn,
                MofNCompleteColumn,
                Progress,
                SpinnerColumn,
                TimeElapsedColumn,
            )

            columns = (
                SpinnerColumn(),
                BarColumn(24),
                MofNCompleteColumn(),
                TimeElapsedColumn(),
                "{task.description}",
            )
            self._bar = self.enter_context(
                Progress(*columns, console=stderr, transient=True, redirect_stdout=False)
            )
            self._task = self._bar.add_task("", total=trials)

    def advance(self, graded: GradedTrial) -> None:
        self._outcomes[graded.outcome] += 1
        done = self._outcomes.total()
        tally = ", ".join(f"{self._outcomes[name]} {name}" for name in ("pass", "fail", "error"))
        if self._wants_bar:
            self._bar.update(self._task, completed=done, description=tally)
        elif self._total <= _MOST_LINES:
            name = shorten(self._header.questions[graded.key.question].id, 40)
            reused = " (reused)" if graded.trial.reused else ""
            say(f"[{done}/{self._total}] {graded.outcome:<5} {name}{reused}")
        elif done % (self._total // 10) == 0 or done == self._total:
            say(f"[{done}/{self._total}] {tally}")
