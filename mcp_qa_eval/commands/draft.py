"""Adds questions that an agent wrote, each with its proof, to a file."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from mcp_qa_eval.authoring.drafting import Drafter
from mcp_qa_eval.commands.authors import cost_of, open_with_checker, plan_author
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.files import user_path
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.authoring import spent
from mcp_qa_eval.results.authoring import DraftedQuestion, DraftResult
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.suite.files import QUESTION_SUFFIXES, display_name
from mcp_qa_eval.suite.reader import read_file
from mcp_qa_eval.suite.writing import add_questions
from mcp_qa_eval.targets.table import is_unnamed

log = logging.getLogger(__name__)


class Drafting:
    """Each question is written as soon as it is kept, so that an interruption loses nothing."""

    def __init__(self, name: str | Path, settings: Settings, wanted: int) -> None:
        """Raises `SetupError`."""
        self._path = _path_of(name)
        self._settings = settings
        self._budget = Budget(settings.budget)
        self._result = DraftResult(display_name(self._path), wanted)
        file = read_file(self._path) if self._path.exists() else None
        self._existing = file.questions if file else ()
        self._target = one_target(settings, [file] if file and (file.target or file.questions) else [])
        add_questions(self._path, [], dry_run=True)

    @property
    def result(self) -> DraftResult:
        return replace(self._result, cost=cost_of(self._budget))

    async def run(self) -> None:
        plan, wanted = plan_author(self._settings, self._target), self._result.wanted
        try:
            async with open_with_checker(plan, self._target, self._budget) as (author, checker):
                log.info(
                    "Drafting %s on %s, with %s.", count(wanted, "question"), self._target.name, author.name
                )
                fits = partial(self._add, dry_run=True)
                stopped = await Drafter(author, checker, self._existing, wanted, fits, self._record).draft()
                self._result = replace(self._result, stopped=stopped or None)
        except OutageError as error:
            self._result = replace(self._result, outage=str(error))

    def keep(self, disputed: DraftedQuestion) -> None:
        self._add(disputed.case)
        kept = replace(disputed, status="kept")
        questions = (kept if each is disputed else each for each in self._result.questions)
        self._result = replace(self._result, questions=tuple(questions))

    def _record(self, draft: DraftedQuestion) -> None:
        if draft.status == "kept":
            self._add(draft.case)
        result = self._result = replace(self._result, questions=(*self._result.questions, draft))
        question, so_far = shorten(draft.question, 60), spent(cost_of(self._budget))
        log.info("[%d/%d] %-8s %s%s", result.kept, result.wanted, draft.status, question, so_far)

    def _add(self, question: Question, *, dry_run: bool = False) -> None:
        name = self._target.name
        is_named = not is_unnamed(self._settings) and ":" not in name
        add_questions(self._path, [question], target=name if is_named else None, dry_run=dry_run)


def _path_of(name: str | Path) -> Path:
    """As other commands find it, though never among the bundled files."""
    path = user_path(name)
    if not path.exists() and ("questions" / path).is_file():
        return "questions" / path
    if path.is_dir() or (not path.exists() and path.suffix.lower() not in QUESTION_SUFFIXES):
        raise SetupError(f"{path} is no question file. Name one that ends in .xml or .yaml, new or not.")
    return path
