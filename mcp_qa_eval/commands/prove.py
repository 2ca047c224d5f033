"""Gives the questions of a file their proofs."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcp_qa_eval.authoring.author import Author
from mcp_qa_eval.authoring.proofs import ProofChecker
from mcp_qa_eval.authoring.proving import prove
from mcp_qa_eval.commands.authors import cost_of, open_with_checker, plan_author
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import read_one_file, select_questions
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.question import Call, Match, Proof, Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.authoring import spent
from mcp_qa_eval.results.authoring import ProvedQuestion, ProveResult
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.suite.variables import unless_unfilled
from mcp_qa_eval.suite.writing import add_proofs

log = logging.getLogger(__name__)

_ANY_PROOF = Proof(steps=(Call(tool="read", name="result"),), derive="result")


class Proving:
    """It holds what was found so far, so that an interruption loses nothing."""

    def __init__(self, name: str | Path, settings: Settings, *, writes_at_once: bool) -> None:
        """Raises `SetupError`."""
        self._file = read_one_file(name)
        self._settings = settings
        self._writes_at_once = writes_at_once
        self._budget = Budget(settings.budget)
        self._outage: str | None = None
        self._written: set[str] = set()
        # A case with no answer of its own has nothing to prove.
        chosen = select_questions([self._file], settings.only)
        self._found = {each.id: _at_first(each) for each in chosen if each.proof or each.expected is not None}
        if not self._found:
            raise SetupError(f"No question of {self._file.name} has a pinned answer to prove.")

    @property
    def result(self) -> ProveResult:
        found = tuple(self._found.values())
        return ProveResult(self._file.name, found, len(self._written), cost_of(self._budget), self._outage)

    @property
    def unwritten(self) -> list[Question]:
        return [each.case for each in self.result.having("proved") if each.id not in self._written]

    def write(self) -> None:
        if proven := self.unwritten:
            add_proofs(self._file.path, proven)
            self._written.update(each.id for each in proven)

    async def run(self) -> None:
        if not self.result.having("error"):
            return
        target = one_target(self._settings, [self._file])
        self._found = {
            id_: _at_first(unless_unfilled(each.case, target.variables)) for id_, each in self._found.items()
        }
        if not (waiting := [each.case for each in self.result.having("error")]):
            return
        plan = plan_author(self._settings, target)
        trial_run = [each.but(proof=_ANY_PROOF, match=each.match or Match(kind="loose")) for each in waiting]
        add_proofs(self._file.path, trial_run, dry_run=True)
        try:
            async with open_with_checker(plan, target, self._budget) as (author, checker):
                log.info(
                    "Proving %s on %s, with %s.", count(len(waiting), "question"), target.name, author.name
                )
                await self._prove_all(waiting, author, checker, plan.settings.concurrency)
        except OutageError as error:
            self._outage = str(error)

    async def _prove_all(
        self, questions: Sequence[Question], author: Author, checker: ProofChecker, concurrency: int
    ) -> None:
        done = 0

        async def prove_one(question: Question) -> None:
            nonlocal done
            async with self._budget.admission():
                found = await prove(question, author, checker, self._settings.default_match)
            self._found[question.id], done = found, done + 1
            if self._writes_at_once:
                with suppress(SetupError):  # It is tried again at the end, once the proofs have been shown.
                    self.write()
            name, so_far = shorten(question.id, 40), spent(cost_of(self._budget))
            log.info("[%d/%d] %-8s %s%s", done, len(questions), found.status, name, so_far)

        await for_each(questions, prove_one, concurrency)


def _at_first(question: Question) -> ProvedQuestion:
    if question.proof:
        return ProvedQuestion(question, "kept")
    if why := question.unscorable or (question.writes and "it writes, and a proof only reads"):
        return ProvedQuestion(question, "unproven", f"It was not tried: {why}.")
    return ProvedQuestion(question, "error", "It was not reached.")
