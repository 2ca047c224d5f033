"""Questions, as read from a file."""

from pathlib import Path
from typing import Literal

from mcp_qa_eval.core.case import AnyCheck, Intent, Match, ScriptedCall
from mcp_qa_eval.core.frozen import Frozen, digest
from mcp_qa_eval.core.proof import Proof


class Question(Frozen):
    file: str
    id: str
    """The author's, or its position from "1"."""
    named: bool = False
    """The author gave the id."""
    line: int = 0
    prompt: str
    """All that the agent is given. For a scripted case, the user's intent."""
    expected: str | None = None
    category: str | None = None
    match: Match | None = None
    unscorable: str | None = None
    """Why no trial of it could be graded."""
    proof: Proof | None = None
    checks: tuple[AnyCheck, ...] = ()
    writes: bool = False
    tools: tuple[str, ...] | None = None
    """The globs that the `allow-list` defence lets this case call."""
    approve: tuple[str, ...] | None = None
    """The writing tools to which the case's user says yes under the `ask` defence."""
    max_steps: int | None = None
    layer: str | None = None
    script: tuple[ScriptedCall, ...] = ()
    intent: Intent | None = None
    skill: str | None = None
    """The name of a skill that is loaded before the case starts."""

    @property
    def identity(self) -> str:
        """What locks, baselines and comparisons match it by: inserting a question mispairs nothing."""
        return self.id if self.named else "text:" + digest(" ".join(self.prompt.split()))


class Problem(Frozen):
    line: int | None = None
    severity: Literal["error", "warning"]
    message: str


class QuestionFile(Frozen):
    """All that could be read from one file, and all that is wrong with it."""

    path: Path
    name: str
    """For reports and logs: relative to the current folder where it can be, and bare for a bundled file."""
    target: str | None = None
    questions: tuple[Question, ...] = ()
    problems: tuple[Problem, ...] = ()
