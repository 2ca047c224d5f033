"""Has an agent write questions, and keeps those that pass the audit's rules and a blind answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import anyio

from mcp_qa_eval.agents.loop import SYSTEM_PROMPT
from mcp_qa_eval.authoring.author import (
    STOP,
    Author,
    OnlyReads,
    OwnTool,
    RejectedError,
    about_variables,
    text_argument,
)
from mcp_qa_eval.authoring.guide import GUIDE
from mcp_qa_eval.authoring.proofs import PROOF_ARGUMENT, ProofChecker, SoundProof, with_names
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Match, MatchKind, Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.trial import ERROR_ENDINGS, Trial
from mcp_qa_eval.core.variables import filled, without_secrets
from mcp_qa_eval.lint.questions import audit_calls, audit_tool_names, audit_wording, is_secret
from mcp_qa_eval.lint.rules import AUDIT, Collector
from mcp_qa_eval.proofs.soundness import needed_calls
from mcp_qa_eval.proofs.times import today
from mcp_qa_eval.results.authoring import DraftedQuestion
from mcp_qa_eval.suite import placeholders
from mcp_qa_eval.suite.variables import why_unfilled

CATEGORY = "drafted"

_SYSTEM = f"""\
You write the questions of an eval for an MCP server. Later, a model that has only the server's tools must \
answer each one, and its reply is compared with the value of your proof.

First explore: call the tools, and learn what the data holds. Then hand in each question with \
submit_question. It runs the proof, so you need try_proof only to find a mistake. Go on until it says that \
you have finished.

A good question
- is one that a real user of this server would ask, in their own words. It names no tool or argument, and \
does not say how to find the answer.
- takes two to five calls, each of which needs the result of the one before. No single call may answer it, \
however its arguments are chosen, so check that no list or search already shows the answer.
- has one short answer that can't be guessed: a name, a title, an id or a number. Never yes or no, one of \
the choices that it offers, or a secret.
- has one reading. Say what counts and what doesn't, avoid ties, and end with the form of the answer, as in \
"Give the number alone."
- is about data that stays the same, and so not about today's date, the time or generated ids.
Together, the questions use every tool, in different chains. No two are one pattern with other names.

{GUIDE}"""

_STEPS_PER_QUESTION = 4
_MOST_IDLE_CONVERSATIONS = 2
_MOST_LISTED = 100
_FROM_STRICT_TO_LOOSE: tuple[MatchKind, ...] = ("exact", "ignore-case", "number", "loose", "list")
_ASKS_FOR_AN_ORDER = re.compile(
    r"(?<!any )\border\b|sort|rank|first|alphabetical|chronological", re.IGNORECASE
)
_ABOUT_NOW = re.compile(
    r"\b(?:today|tomorrow|yesterday|tonight|ago|"
    r"(?:this|next) (?:week|month|year)|current (?:time|date|day))\b",
    re.IGNORECASE,
)


def _follows_the_date(prompt: str, sound: SoundProof) -> bool:
    """Two starts a second apart can't show it. A day either way covers the server's time zone."""
    days = [today() + timedelta(offset) for offset in (-1, 0, 1)]
    read = (made.result.text for made in sound.derivation.exchanges)
    if not any(day.isoformat() in text for text in read for day in days):
        return False
    is_today = any(day.isoformat() in sound.value or f"{day:%A}" == sound.value.title() for day in days)
    return is_today or _ABOUT_NOW.search(prompt) is not None


@dataclass
class Drafter:
    author: Author
    checker: ProofChecker
    existing: Sequence[Question]
    wanted: int
    check_fits: Callable[[Question], None]
    """Raises `SetupError` if the file could not take it."""
    record: Callable[[DraftedQuestion], None]
    _drafts: list[DraftedQuestion] = field(default_factory=list)
    _goal: int = 0
    """How many are to be kept when this conversation ends."""
    _outage: OutageError | None = None
    _turn: anyio.Lock = field(default_factory=anyio.Lock)

    @property
    def _kept(self) -> int:
        return sum(each.status == "kept" for each in self._drafts)

    @property
    def _known(self) -> list[Question]:
        return [*self.existing, *(each.case for each in self._drafts if each.status != "rejected")]

    def _is_done(self) -> bool:
        return self._kept >= self._goal or self._outage is not None

    async def draft(self) -> str:
        """Returns why it stopped short, if it did. Raises `OutageError`."""
        idle = 0
        while self._kept < self.wanted:
            kept, submitted = self._kept, len(self._drafts)
            trial = await self._converse()
            if self._outage:
                raise self._outage
            idle = 0 if self._kept > kept else idle + 1
            if idle and (trial.ending in ERROR_ENDINGS or trial.withheld):
                raise OutageError(trial.detail or trial.withheld)
            if len(self._drafts) == submitted or idle == _MOST_IDLE_CONVERSATIONS:
                return f"The agent stopped: {shorten(trial.detail or trial.reply or 'it said nothing', 300)}"
        return ""

    async def _converse(self) -> Trial:
        # A client tells its cost only when it ends, so a budget needs short conversations.
        is_unmetered = self.author.max_steps is None and self.author.budget.limit is not None
        missing = 1 if is_unmetered else self.wanted - self._kept
        self._goal = self._kept + missing
        known = "".join(f"\n- {shorten(each.prompt, 300)}" for each in self._known[-_MOST_LISTED:])
        question = {"type": "string", "description": "All that the answering model will be told."}
        submit = OwnTool(
            "submit_question",
            "Hand in one question, with the proof of its answer. If it is not kept, you are told why.",
            {"question": question, "proof": PROOF_ARGUMENT},
            self._submit,
        )
        return await self.author.attempt(
            _SYSTEM + about_variables(self.checker.server.server),
            f"Write {count(missing, 'question')}."
            + f" These exist, so ask about other things:{known}" * bool(known),
            OnlyReads(self.checker.server),
            [self.checker.try_tool, submit],
            is_done=self._is_done,
            more_steps=_STEPS_PER_QUESTION * missing,
        )

    async def _submit(self, arguments: JsonObject) -> str:
        async with self._turn:
            if self._is_done():
                return STOP
            prompt = with_names(text_argument(arguments, "question"), self.checker.server)
            draft = await self._judge(
                Question(file="", id="new", prompt=prompt, category=CATEGORY), arguments
            )
            if draft not in self._drafts:
                self._drafts.append(draft)
                self.record(draft)
        following = STOP if self._is_done() else f"Hand in {self._goal - self._kept} more."
        if draft.status == "kept":
            return f"Kept. {following}"
        raise RejectedError(f"{draft.status.capitalize()}. {draft.reason} {following}")

    async def _judge(self, case: Question, arguments: JsonObject) -> DraftedQuestion:
        variables = without_secrets(self.checker.server.server.variables)
        asked = filled(case.prompt, variables)
        try:
            sound = await self.checker.sound(arguments, case.prompt)
            if is_secret(sound.value, sound.proof, [made.result.text for made in sound.derivation.exchanges]):
                raise RejectedError("Its answer looks like a secret, and would be committed.")
            if _follows_the_date(asked, sound):
                raise RejectedError("Its answer depends on today's date, and would go stale.")
            case = case.but(expected=with_names(sound.value, self.checker.server), proof=sound.proof)
            self._audit(case, needed=needed_calls(sound.proof, sound.derivation))
            if blank := placeholders.in_question(asked) or placeholders.in_answer(sound.value):
                raise RejectedError(f'"{shorten(blank)}" reads as a placeholder, so it would not be scored.')
            if why := why_unfilled(case, variables):
                raise RejectedError(f"It would not be scored: {why}.")
            self.check_fits(case)
            return await self._answer_blind(case, asked, sound.value)
        except SetupError as error:
            return DraftedQuestion(case, "rejected", str(error))
        except OutageError as error:
            self._outage = error
            return DraftedQuestion(case, "rejected", f"It could not be checked. {error}")

    def _audit(self, case: Question, **calls: int) -> None:
        found = Collector(AUDIT)
        # Named by their text, since the agent knows no ids.
        known = [each.but(id=f'"{shorten(each.prompt, 60)}"') for each in self._known]
        audit_wording([*known, case], found)
        audit_tool_names([case], self.checker.server.server, found)
        audit_calls(case, found, **calls)
        if faults := found.about(case.id):
            raise RejectedError(" ".join(f"{each.message} {each.fix}" for each in faults))

    async def _answer_blind(self, case: Question, asked: str, value: str) -> DraftedQuestion:
        """As `run` would ask it."""
        trial = await self.author.attempt(SYSTEM_PROMPT, asked, self.checker.server)
        if trial.ending in ERROR_ENDINGS and trial.ending not in ("refusal", "reply_cut"):
            raise OutageError(trial.detail)
        for kind in _FROM_STRICT_TO_LOOSE if trial.answer else ():
            if kind == "list" and _ASKS_FOR_AN_ORDER.search(asked):
                continue
            if match_answer(value, trial.answer or "", Match(kind=kind)).outcome == "pass":
                self._audit(case, passed_with=len(list(trial.exchanges)))
                match = None if kind == "exact" else Match(kind=kind)
                return DraftedQuestion(case.but(match=match), "kept", "", trial.answer)
        if trial.withheld:
            raise OutageError(trial.withheld)
        given = f'answered "{shorten(trial.answer)}"' if trial.answer else "gave no answer"
        reason = (
            f'The proof gives "{shorten(value)}", and a fresh agent {given}. '
            "Either the question is unclear, or it has found a fault."
        )
        return DraftedQuestion(case, "disputed", reason, trial.answer)
