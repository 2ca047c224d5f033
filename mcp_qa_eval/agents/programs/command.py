"""The user's own agent: the task on stdin, and the reply on stdout."""

from collections.abc import Mapping, Sequence

from mcp_qa_eval.agents.programs.base import Access, Choice, Finished, Launch, Output, Program
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.process import find_program
from mcp_qa_eval.core.trial import Task


class Command(Program):
    title = "The agent's command"

    def __init__(self, env: Mapping[str, str], words: Sequence[str]) -> None:
        super().__init__(env)
        self._words = words

    async def check(self) -> None:
        find_program(self._words[0], None, self.env)

    def launch(self, task: Task, choice: Choice, access: Access) -> Launch:
        model = {"EVAL_MODEL": choice.model} if choice.model else {}
        return Launch(self._words, f"{task.system}\n\n{task.prompt}\n", model)

    def read(self, finished: Finished, meta: JsonObject) -> Output:
        return Output(reply=finished.stdout.strip())
