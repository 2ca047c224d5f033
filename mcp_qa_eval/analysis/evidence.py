"""The facts of a failed trial that blame works from, and what blame gives."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from mcp_qa_eval.analysis.effort import found_nothing
from mcp_qa_eval.analysis.messages import sounds_empty, sounds_failed
from mcp_qa_eval.analysis.peers import Peers
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.good_path import GoodPath
from mcp_qa_eval.core.question import Match, Question
from mcp_qa_eval.core.replies import gives_up
from mcp_qa_eval.core.spans import answer_spans, distinctive_span, excerpt
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, Server
from mcp_qa_eval.core.trial import Trial, Verdict, Verification
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.expressions.markdown import number
from mcp_qa_eval.proofs.rows import Fetch, adds_up_to, fetches
from mcp_qa_eval.proofs.tracing import searchable, tools_needed
from mcp_qa_eval.results.questions import AtFault, Parting

Cause = Literal[
    "data_changed",
    "format",
    "misread",
    "cut_off",
    "page_not_fetched",
    "tool_not_called",
    "arguments_rejected",
    "tool_error",
    "write_refused",
    "no_tool_use",
    "gave_up",
    "no_answer",
    "malformed_call",
    "step_limit",
    "context_overflow",
    "wrong_choice",
    "wrong_arguments",
    "empty_result",
    "miscalculated",
    "answer_doubtful",
    "check_failed",
    "unknown",
]


_NOTHING = re.compile(
    r"\W*(?:0(?:\.0+)?|zero|none|no|nobody|no one|nothing|false|n/a|never)?\W*", re.IGNORECASE
)
_AN_AMOUNT = re.compile(r"[-−$€£¥]{0,2}\d[\d,.]*(?: ?(?:%|[^\W\d]+))?")


class Blame(Frozen):
    cause: Cause
    at_fault: AtFault = "unknown"
    reason: str
    """Quotes the evidence."""
    fix: str | None = None
    """The thing to change, unless the evidence is thin. It holds no values, so like failures share it."""
    tools: tuple[str, ...] = ()
    """Those that took part in the failure, the likeliest to need a change first."""
    parting: Parting | None = None


class Sighting(NamedTuple):
    position: int
    tool: str
    excerpt: str


@dataclass(frozen=True)
class Evidence:
    question: Question
    trial: Trial
    failed: tuple[Verdict, ...]
    server: Server
    verification: Verification | None
    peers: Peers

    @cached_property
    def exchanges(self) -> tuple[Exchange, ...]:
        return tuple(
            each.but(result=each.result.but(error_text=True))
            if sounds_failed(each.result) and not self._tells_an_answer(each)
            else each
            for each in self.trial.exchanges
        )

    def _tells_an_answer(self, exchange: Exchange) -> bool:
        """Then it is data, such as a line of a log, however it sounds."""
        answers = (self.searchable, self.given)
        return any(distinctive_span(answer, exchange.result.text) for answer in answers)

    @cached_property
    def successes(self) -> tuple[Exchange, ...]:
        return tuple(exchange for exchange in self.exchanges if exchange.succeeded)

    @cached_property
    def called(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(exchange.call.name for exchange in self.exchanges))

    @cached_property
    def fetches(self) -> list[Fetch]:
        return fetches(self.exchanges, self.server)

    @cached_property
    def prints(self) -> set[str]:
        """Of every row that the trial saw."""
        return {row for fetch in self.fetches for row in fetch.prints}

    def is_empty(self, fetch: Fetch) -> bool:
        return not fetch.rows or all(
            found_nothing(each, self.server)
            or (sounds_empty(each.result) and not self._tells_an_answer(each))
            for each in fetch.exchanges
        )

    @cached_property
    def path(self) -> GoodPath | None:
        """The best that is known. It leads to the answer, so it says nothing of a task that writes."""
        if self.question.expected is None or self.question.writes:
            return None
        found = self.verification
        # `report` may grade by an answer that was edited since the proof ran.
        if found and found.path and self._is_pinned(found.derived):
            return found.path
        return self.peers.path

    def _is_pinned(self, derived: str | None) -> bool:
        verdict = match_answer(self.question.expected or "", derived or "", self.question.match or Match())
        return derived is None or verdict.outcome == "pass" or verdict.near_miss

    @cached_property
    def needed(self) -> tuple[str, ...]:
        if self.path:
            return tuple(dict.fromkeys(waypoint.tool for waypoint in self.path.waypoints))
        return tools_needed(self.question.proof) if self.question.proof else ()

    @property
    def expected(self) -> str:
        return shorten(self.question.expected or "")

    @property
    def given(self) -> str:
        """The model's answer, or nothing if it is stuck."""
        return "" if self.stuck else (self.trial.answer or "")

    @cached_property
    def amounts(self) -> tuple[Decimal, Decimal] | None:
        """The expected answer and the given one, if both are numbers."""
        expected, given = (
            number(text) if _AN_AMOUNT.fullmatch(text) else None for text in (self.expected, self.given)
        )
        return None if expected is None or given is None else (expected, given)

    @property
    def answered(self) -> str:
        return f"The model answered “{shorten(self.trial.answer or self.trial.reply)}”"

    @property
    def quoted_reply(self) -> str:
        return f"“{shorten(self.trial.reply, 200)}”"

    @property
    def gave_up(self) -> bool:
        return gives_up(self.trial.reply if self.trial.answer is None else self.trial.answer)

    @property
    def stuck(self) -> bool:
        """The model gave up, or gave no answer."""
        return self.gave_up or self.trial.answer is None

    @property
    def found_nothing(self) -> bool:
        """It is stuck, or says that there is none."""
        return bool(_NOTHING.fullmatch(self.given))

    @property
    def is_repeated(self) -> bool:
        """Another trial gave the same wrong answer."""
        return not self.found_nothing and self.peers.giving(self.given) > 1

    def fetches_of(self, tool: str) -> list[Fetch]:
        return [fetch for fetch in self.fetches if fetch.call.name == tool]

    def saw(self, value: str) -> bool:
        """It stands in a row of some result."""
        return any(fetch.holding(value) for fetch in self.fetches)

    def comes_to(self, amount: Decimal, tool: str) -> bool:
        return adds_up_to(amount, self.fetches_of(tool))

    @cached_property
    def off_path(self) -> list[Fetch]:
        """Its calls of tools that the good path does not use."""
        return [fetch for fetch in self.fetches if fetch.call.name not in self.needed]

    @cached_property
    def dead_end(self) -> Exchange | None:
        """The last call, if it failed or gave nothing, and the model left it at that."""
        last = next((each for each in reversed(self.exchanges) if not each.result.refused), None)
        return last if last and self.found_nothing and self.came_to_nothing(last) else None

    def came_to_nothing(self, exchange: Exchange) -> bool:
        empty = (fetch for fetch in self.fetches if self.is_empty(fetch))
        return not exchange.succeeded or any(exchange in fetch.exchanges for fetch in empty)

    @cached_property
    def searchable(self) -> str:
        return searchable(self.question)

    @cached_property
    def sighting(self) -> Sighting | None:
        """The last result that showed the model the expected answer."""
        for position, exchange in reversed(list(enumerate(self.exchanges))):
            text = exchange.result.text
            span = distinctive_span(self.searchable, text) if exchange.succeeded else None
            # A result that only repeats what the model sent has told it nothing.
            if span and not answer_spans(self.searchable, str(exchange.call.arguments)):
                return Sighting(position, exchange.call.name, excerpt(text, span))
        return None
