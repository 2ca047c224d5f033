"""An agent that is another program: it gets the task, and reaches the tools through the proxy."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from mcp_qa_eval.agents.loop import with_answer
from mcp_qa_eval.agents.programs.base import SERVER_NAME, Access, Choice, Finished, Output, Program
from mcp_qa_eval.core.errors import ServerError, SetupError, SignedOutError
from mcp_qa_eval.core.secrets import REDACTED, redact
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import Ending, Step, Task, Trial

if TYPE_CHECKING:
    from mcp_qa_eval.agents.proxy import Proxy, Session


@dataclass(frozen=True)
class OutsideAgent:
    program: Program
    choice: Choice
    proxy: "Proxy"

    async def attempt(self, task: Task, toolbox: Toolbox) -> Trial:
        started = perf_counter()
        async with self.proxy.session(toolbox, task.max_steps, self.program.as_recorded) as session:
            try:
                finished = await self._run(task, session)
            except SetupError as error:  # It was there when the run began.
                return Trial(ending="agent_error", detail=str(error))
            seconds = perf_counter() - started
            await session.settle()
        output = self.program.read(finished, session.meta)
        ending, detail = self._ending(finished, output, session)
        steps = [Step(exchanges=tuple(calls)) for calls in session.rounds if calls]
        steps += [Step(text=redact(text)) for text in output.remarks if text.strip()]
        steps.append(Step(text=redact(output.reply), usage=output.usage))
        trial = Trial(
            steps=tuple(steps),
            ending=ending,
            detail=redact(detail),
            withheld=self._withheld(output, session),
            model=output.model,
            seconds=seconds,
        )
        return with_answer(trial)

    def _withheld(self, output: Output, session: "Session") -> str:
        if session.abandoned:
            return f"{self.program.title} did not wait for the result of {shorten(session.abandoned[0])}."
        return "" if session.rounds else output.withheld

    async def _run(self, task: Task, session: "Session") -> Finished:
        with tempfile.TemporaryDirectory(prefix="mcp-qa-eval-", ignore_cleanup_errors=True) as folder:
            access = Access(session.url, session.token, Path(folder, ".mcp.json"))
            entry = {
                "type": "http",
                "url": access.url,
                "headers": {"Authorization": f"Bearer {access.token}"},
            }
            access.config.write_text(json.dumps({"mcpServers": {SERVER_NAME: entry}}), encoding="utf-8")
            launch = self.program.launch(task, self.choice, access)
            finished = await self.program.run(launch, self.choice.timeout, access)
        # Not registered as a secret: it is dead by now, and thousands would slow every redaction.
        stdout, stderr = (
            text.replace(session.token, REDACTED) for text in (finished.stdout, finished.stderr)
        )
        return Finished(finished.status, stdout, stderr)

    def _ending(self, finished: Finished, output: Output, session: "Session") -> tuple[Ending, str]:
        title = self.program.title
        if isinstance(session.failure, ServerError):
            return "server_error", str(session.failure)
        if session.failure:
            raise session.failure
        words = (
            f" {shorten(output.error, 400)}" if output.error else finished.last_words(self.program.is_client)
        )
        if output.is_signed_out:
            raise SignedOutError(
                redact(f"{title}'s sign-in was refused. {self.program.sign_in} It said:{words}")
            )
        if session.is_over_limit:
            return "step_limit", f"no answer within {count(session.max_rounds or 0, 'step')} (max_steps)"
        if finished.status is None:
            return (
                "agent_error",
                f"{title} was stopped after {self.choice.timeout:g} s (--agent-timeout).{words}",
            )
        if finished.status or output.error is not None:
            return (
                "agent_error",
                f"{title} failed{f' with status {finished.status}' * bool(finished.status)}.{words}",
            )
        if self.program.is_client and not (session.has_listed_tools and output.is_connected):
            said = f" It answered: {shorten(output.reply, 200)}" if output.reply else words
            return "agent_error", f"{title} never connected to the server, so it had no tools.{said}"
        return "finished", ""
