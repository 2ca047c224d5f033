"""Offers Agent Skills to a model as agents do: the descriptions first, and a body when it is asked for."""

from collections.abc import Sequence

from mcp_qa_eval.checks.intent import LOAD_SKILL
from mcp_qa_eval.client.wrappers import Wrapper
from mcp_qa_eval.core.question import Question, Skill
from mcp_qa_eval.core.tools import Server, Tool, Toolbox, ToolCall, ToolResult


def offers_skills(question: Question) -> bool:
    return question.intent is not None and question.intent.among_skills


def skill_loader(skills: Sequence[Skill]) -> Tool:
    listing = "\n".join(f"- {skill.name}: {skill.description}" for skill in skills)
    return Tool(
        name=LOAD_SKILL,
        description=f"Read a skill's instructions. Load a skill first when the task fits it.\n{listing}",
        input_schema={
            "type": "object",
            "properties": {"name": {"type": "string", "enum": [skill.name for skill in skills]}},
            "required": ["name"],
        },
        read_only=True,
        synthetic=True,
    )


def loaded_skill(skill: Skill) -> str:
    """For the system prompt."""
    return f"The skill {skill.name} is loaded. Its instructions:\n{skill.body}"


class WithSkills(Wrapper):
    def __init__(self, inner: Toolbox, skills: Sequence[Skill]) -> None:
        super().__init__(inner)
        self._skills = [skill for skill in skills if skill.offered]
        self._loader = skill_loader(self._skills)

    @property
    def server(self) -> Server:
        return self.inner.server.but(tools=(*self.inner.server.tools, self._loader))

    async def call(self, call: ToolCall) -> ToolResult:
        if call.name != LOAD_SKILL:
            return await self.inner.call(call)
        for skill in self._skills:
            if skill.name == call.arguments.get("name"):
                return ToolResult(text=skill.body)
        names = ", ".join(skill.name for skill in self._skills)
        return ToolResult(text=f"There is no such skill. The skills are: {names}", is_error=True)
