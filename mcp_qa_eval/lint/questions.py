"""The audit's rules that need no server: what a question's text gives away, and what a model can guess."""

import re
from collections.abc import Hashable, Sequence

from mcp_qa_eval.agents.loop import ToolLoop
from mcp_qa_eval.checks.matchers import as_boolean, match_answer
from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.credentials import holds_credential, mask_possible_credentials
from mcp_qa_eval.core.errors import FatalModelError
from mcp_qa_eval.core.question import Match, Proof, Question
from mcp_qa_eval.core.secrets import REDACTED, redact
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Server, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Model, Task, Trial
from mcp_qa_eval.expressions.interpreter import constants_in, names_in
from mcp_qa_eval.lint.rules import Collector

_FILLER = frozenset({"a", "an", "the", "is", "are", "of", "there", "please", "what", "which", "s"})
_OPTION = r"(?:[^\s,?:;]+ ){0,3}?"
_QUOTE = r"[\"'`*”’)]*"

_LONGEST_ANSWER = 100
_MOST_WORDS = 12

_GUESSED = "no-tools-needed"
_NO_ANSWERS = "no question is passed by its answer alone"

# Not the run's prompt, which insists on a tool call and lets a model answer NOT_FOUND.
_SYSTEM = """\
You have no tools. Answer from what you know, and if you don't know, give your best guess. Write the \
answer in <response> tags: a bare number, name or value, in the form that was asked for."""


def rests_on_its_answer(question: Question) -> bool:
    """Whether the right answer is all that it takes to pass."""
    needs_a_call = any(check.kind in ("called", "state") for check in question.checks)
    acts = question.script or question.intent or question.writes or needs_a_call
    return bool(question.expected) and not question.unscorable and not acts


def audit_wording(questions: Sequence[Question], found: Collector) -> None:
    answered = list(filter(rests_on_its_answer, questions))
    if not answered:
        for rule in ("answer-in-question", "coin-toss", "unfit-answer"):
            found.skip(rule, None, _NO_ANSWERS)
    for question in answered:
        _given_away(question, found)
        _unfit(question, found)
    _duplicates(questions, found)


def audit_tool_names(questions: Sequence[Question], server: Server, found: Collector) -> None:
    for question in filter(rests_on_its_answer, questions):
        if named := server.named_in(question.prompt):
            found.find("tool-in-question", question.id, f"It names the tool {named[0]}.")


def audit_calls(question: Question, found: Collector, *, needed: int = 2, passed_with: int = 2) -> None:
    """The fewest calls that its evidence needs, or with which an agent passed it."""
    if found.has("one-call", question.id):
        return
    if passed_with < 2:
        found.find("one-call", question.id, f"An agent passed it with {'one' if passed_with else 'no'} call.")
    elif needed < 2:
        found.find("one-call", question.id, f"Its answer needs {'only one' if needed else 'no'} call.")


def is_secret(answer: str, proof: Proof | None, results: Sequence[str] = ()) -> bool:
    """By its own look, by the label that the proof reads it under, or by its label in a result."""
    derive = proof.derive if proof else "@"
    labels = [*names_in(derive)[-1:], *(each for each in constants_in(derive) if isinstance(each, str))]
    places = [*(f"{label}: {answer}" for label in labels), *results]
    is_labelled = any(
        answer in text and answer not in mask_possible_credentials(text, lambda _: REDACTED)
        for text in places
    )
    return is_labelled or REDACTED in redact(answer) or holds_credential(answer)


def _unfit(question: Question, found: Collector) -> None:
    answer, kind = question.expected or "", (question.match or Match()).kind
    is_long = len(answer) > _LONGEST_ANSWER or len(answer.split()) > _MOST_WORDS or "\n" in answer
    if is_secret(answer, question.proof):
        found.find("unfit-answer", question.id, "Its answer looks like a secret.")
    elif answer in ("[]", "{}", "null"):
        found.find("unfit-answer", question.id, "Its answer is empty.")
    elif (is_long or answer.startswith(('{"', '[{"', "[["))) and kind not in ("list", "regex"):
        found.find("unfit-answer", question.id, "Its answer is too long for a reply to equal it.")


def _given_away(question: Question, found: Collector) -> None:
    answer, prompt = " ".join((question.expected or "").split()), " ".join(question.prompt.split())
    if as_boolean(answer) is not None:
        return found.find("coin-toss", question.id, "A guess at yes or no is right half the time.")
    # A lone letter is also an article, so its case has to agree.
    spelling = re.escape(answer) if len(answer) == 1 else f"(?i:{re.escape(answer)})"
    mention = rf"(?<![A-Za-z0-9_])(?<!\d[-.,:/]){spelling}(?![A-Za-z0-9_]|[-.,:/]\d)"
    if not re.search(mention, prompt):
        return None
    offered = (
        rf"{mention}{_QUOTE}(?: \w+)?(?:, [^,.?]{{1,40}}){{0,8}},? or\b",
        rf"\bor {_OPTION}[\"'`*“‘(]*{mention}",
        rf"(?:^| )\(?(?=[A-Da-d][).] ){mention}",
    )
    if any(re.search(pattern, prompt) for pattern in offered):
        return found.find("coin-toss", question.id, "The question offers its answer as one of a few.")
    by_chance = len(answer) <= 2 and answer.isascii()
    message = f'Its text holds the answer, "{shorten(answer)}"{", perhaps by chance" if by_chance else ""}.'
    return found.find("answer-in-question", question.id, message, severity="warning" if by_chance else None)


def _duplicates(questions: Sequence[Question], found: Collector) -> None:
    first: dict[Hashable, Question] = {}
    for question in questions:
        # Cases may well share a prompt and check different things.
        if question.checks or question.script:
            continue
        words = re.findall(r"\w+|[^\w\s.,;:?!'\"`]", question.prompt.casefold())
        twin = first.setdefault(("text", *words, question.skill), question)
        if twin is not question:
            clash = "" if twin.expected == question.expected else ", and pins another answer"
            found.find("duplicate", question.id, f"It repeats question {twin.id}{clash}.")
            continue
        likenesses: dict[str, Hashable] = {"words": frozenset(words) - _FILLER}
        if proof := question.proof:
            steps = (step.model_dump_json(exclude={"line", "premise"}) for step in proof.steps)
            likenesses["proof"] = (*steps, proof.derive)
        twins = {
            what: first.setdefault((key, question.expected), question) for what, key in likenesses.items()
        }
        for what, twin in twins.items():
            if twin is not question and question.expected:
                message = f"It has the same {what} and answer as question {twin.id}."
                found.find("duplicate", question.id, message, severity="warning")
                break


class _NoTools:
    server = Server()

    async def call(self, call: ToolCall) -> ToolResult:
        return ToolResult(text="There are no tools. Give your best guess.", is_error=True)


async def audit_guessing(
    questions: Sequence[Question],
    name: str,
    model: Model,
    found: Collector,
    *,
    match: Match,
    concurrency: int,
) -> None:
    asked = list(filter(rests_on_its_answer, questions))
    if not asked:
        found.skip(_GUESSED, None, _NO_ANSWERS)
    guesses: dict[str, int | Trial] = {}

    async def ask(question: Question) -> None:
        guesses[question.id] = await _guess(question, model, question.match or match)

    try:
        await for_each(asked, ask, concurrency)
    except FatalModelError as error:
        found.outage(str(error))
    for question in asked:
        match guesses.get(question.id):
            case 2:
                found.find(_GUESSED, question.id, f"{name} answered it with no tools, twice.")
            case 1:
                message = f"{name} guessed it with no tools, in one try of two."
                found.find(_GUESSED, question.id, message, severity="warning")
            case None:
                found.skip(_GUESSED, question.id, "the model's API failed")
            case Trial(ending="model_error", detail=detail):
                found.outage(detail)
                found.skip(_GUESSED, question.id, "the model's API failed")
            case Trial(detail=detail):
                found.skip(_GUESSED, question.id, detail)


async def _guess(question: Question, model: Model, match: Match) -> int | Trial:
    """The number of right answers in a row, up to two, or the trial that did not finish.

    A right answer is asked for again, to tell knowledge from luck.
    """
    for right in range(2):
        trial = await ToolLoop(model).attempt(Task(question.prompt, _SYSTEM, max_steps=2), _NoTools())
        if trial.ending != "finished":
            return trial
        answer = trial.reply.strip() if trial.answer is None else trial.answer
        verdict = match_answer(question.expected or "", answer, match)
        if verdict.outcome != "pass" and not verdict.near_miss:
            return right
    return 2
