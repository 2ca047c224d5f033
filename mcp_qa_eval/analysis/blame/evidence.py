"""A failed trial as the causes see it, and what they conclude."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from mcp_qa_eval.analysis.blame.calls import worked
from mcp_qa_eval.analysis.blame.text import answer_spans, excerpt, telling_span
from mcp_qa_eval.core.frozen import Frozen
from mcp_qa_eval.core.proof import Verification
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, Server
from mcp_qa_eval.core.trial import Trial, Verdict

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
    "step_limit",
    "context_overflow",
    "wrong_choice",
    "wrong_arguments",
    "check_failed",
    "unknown",
]


class Blame(Frozen):
    cause: Cause
    reason: str
    """Quotes the evidence."""
    fix: str
    """The thing to change."""
    tools: tuple[str, ...] = ()
    """Those that took part in the failure, the likeliest to need a change first."""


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

    @cached_property
    def exchanges(self) -> tuple[Exchange, ...]:
        return tuple(self.trial.exchanges)

    @cached_property
    def successes(self) -> tuple[Exchange, ...]:
        return tuple(filter(worked, self.exchanges))

    @cached_property
    def called(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(exchange.call.name for exchange in self.exchanges))

    @property
    def needed(self) -> tuple[str, ...]:
        return self.question.proof.tools if self.question.proof else ()

    @property
    def answered(self) -> str:
        return f"The model answered “{shorten(self.trial.answer or self.trial.reply)}”"

    @property
    def last_words(self) -> str:
        return f"“{shorten(self.trial.reply, 200)}”"

    @property
    def gave_up(self) -> bool:
        answer = self.trial.reply if self.trial.answer is None else self.trial.answer
        return answer.strip(" \n.`*\"'").upper().replace(" ", "_") == "NOT_FOUND"

    @property
    def stuck(self) -> bool:
        """It never came to an answer of its own."""
        return self.gave_up or self.trial.answer is None

    @cached_property
    def sought(self) -> str:
        """The expected answer, or nothing where finding it in a text would prove nothing."""
        expected = self.question.expected or ""
        is_pattern = self.question.match is not None and self.question.match.kind == "regex"
        return "" if is_pattern or answer_spans(expected, self.question.prompt) else expected

    @cached_property
    def sighting(self) -> Sighting | None:
        """The last result that showed the model the expected answer."""
        for position, exchange in reversed(list(enumerate(self.exchanges))):
            text = exchange.result.text
            span = telling_span(self.sought, text) if worked(exchange) else None
            # A result that only repeats what the model sent has told it nothing.
            if span and not answer_spans(self.sought, str(exchange.call.arguments)):
                return Sighting(position, exchange.call.name, excerpt(text, span))
        return None
