"""Questions to the person at the terminal."""

import json
import sys

import anyio

from mcp_qa_eval.cli.output import say
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import ToolCall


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
            say(f"The model wants to call {call.name} {json.dumps(call.arguments, ensure_ascii=False)}")
            say("Allow it? [y/N]")
            # A thread that is blocked on stdin would keep the process alive after Ctrl-C.
            if sys.platform != "win32":
                await anyio.wait_readable(sys.stdin)
            return await anyio.to_thread.run_sync(_said_yes)
