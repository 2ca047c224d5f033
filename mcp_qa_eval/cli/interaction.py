"""What happens while a command works: signals, live progress, and questions to the person there."""

import asyncio
import signal
import sys
from collections import Counter
from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from typing import TypeVar

import anyio
import typer

from mcp_qa_eval.cli.console import say, stderr
from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import ToolCall, call_text
from mcp_qa_eval.core.trial import GradedTrial

Value = TypeVar("Value")

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def complete(work: Awaitable[Value]) -> Value:
    async def until_signalled() -> Value:
        with anyio.CancelScope() as scope:

            def stop() -> None:
                scope.cancel()
                say("Interrupted. Cleaning up…")

            for number in _SIGNALS:
                if number is signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:
                    with suppress(NotImplementedError):  # On Windows, asyncio itself cancels on Ctrl-C.
                        asyncio.get_running_loop().add_signal_handler(number, stop)
            value = await work
            await anyio.sleep(0.001)  # Lets in a signal that came while nothing was awaited.
            return value
        raise typer.Exit(ExitStatus.INTERRUPTED)

    return anyio.run(until_signalled)


_MOST_LINES = 50


class LiveProgress(ExitStack):
    def __init__(self, *, bar: bool) -> None:
        super().__init__()
        self._wants_bar = bar and stderr.is_terminal
        self._outcomes: Counter[str] = Counter()

    def begin(self, header: Header, trials: int) -> None:
        self._header, self._total = header, trials
        self._outcomes.clear()  # A command may make several runs.
        self.close()
        models = ", ".join(dict.fromkeys(variant.answerer for variant in header.variants))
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
        if graded.key.confirmation:
            return
        self._outcomes[graded.outcome] += 1
        done = self._outcomes.total()
        tally = ", ".join(f"{self._outcomes[name]} {name}" for name in ("pass", "fail", "error"))
        if self._wants_bar:
            self._bar.update(self._task, completed=done, description=tally)
            if done == self._total:
                self.close()
        elif self._total <= _MOST_LINES:
            name = shorten(self._header.questions[graded.key.question].id, 40)
            reused = " (reused)" if graded.trial.reused else ""
            variants = self._header.variants
            where = f", {variants[graded.key.variant].name}" * (len(variants) > 1)
            say(f"[{done}/{self._total}] {graded.outcome:<5} {name}{where}{reused}")
        elif done % (self._total // 10) == 0 or done == self._total:
            say(f"[{done}/{self._total}] {tally}")


def someone_is_there() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str) -> bool:
    say(f"{question} [y/N]")
    return _said_yes()


def _said_yes() -> bool:
    return sys.stdin is not None and sys.stdin.readline().strip().lower() in ("y", "yes")


class TerminalApprover:
    """Asks about one write at a time, however many trials are waiting."""

    def __init__(self) -> None:
        self._turn = anyio.Lock()

    async def __call__(self, question: Question, call: ToolCall) -> bool:
        async with self._turn:
            # Only the task tells a write that was asked for from one that was planted.
            say(f"Case {question.id}: {shorten(question.prompt, 300)}")
            say(f"The model wants to call {call_text(call)}")
            say("Allow it? [y/N]")
            # A thread that is blocked on stdin would keep the process alive after Ctrl-C.
            if sys.platform != "win32":
                await anyio.wait_readable(sys.stdin)
            return await anyio.to_thread.run_sync(_said_yes)
