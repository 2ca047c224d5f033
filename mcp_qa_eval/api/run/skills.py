"""Finds the skills that a run's questions name."""

from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.agent.skills import offers_skills
from mcp_qa_eval.core.case import Skill
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question, QuestionFile
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.skills import read_skills


def _named(question: Question) -> tuple[str, ...]:
    return (*filter(None, [question.skill]), *(question.intent.skills if question.intent else ()))


def among_skills(questions: Sequence[Question], files: Sequence[QuestionFile]) -> list[Question]:
    """A negative control names no skill, but tests nothing unless it is offered those of its file."""
    about_skills = {q.file for file in files for q in file.questions if q.intent and q.intent.skills}
    return [
        q.but(intent=q.intent.but(among_skills=True)) if q.intent and q.file in about_skills else q
        for q in questions
    ]


def skills_for(
    questions: Sequence[Question], files: Sequence[QuestionFile], folder: Path | None
) -> tuple[Skill, ...]:
    """From `folder`, or else from `skills/` beside the first file that names one."""
    naming = [question for question in questions if _named(question) or offers_skills(question)]
    if not naming:
        return ()
    if folder is None:
        folder = next(file.path.parent for file in files if file.name == naming[0].file) / "skills"
        if not folder.is_dir():
            raise SetupError(f"{naming[0].file} names skills. Say where they are with --skills FOLDER.")
    skills = read_skills(folder)
    known = [skill.name for skill in skills]
    for question in naming:
        for name in _named(question):
            if name not in known:
                raise SetupError(
                    f"{question.file}:{question.line}: {folder} has no skill {name}."
                    + (did_you_mean(name, known) or f" It has: {', '.join(known)}.")
                )
    return skills
