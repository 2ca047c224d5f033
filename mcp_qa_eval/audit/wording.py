"""What the questions' own text gives away."""

import re
from collections.abc import Hashable, Iterator, Sequence

from mcp_qa_eval.audit.findings import Finding, Note, Skipped
from mcp_qa_eval.checks.matchers import as_boolean
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import shorten

_FILLER = frozenset({"a", "an", "the", "is", "are", "of", "there", "please", "what", "which", "s"})
_OPTION = r"(?:[^\s,?:;]+ ){0,3}?"
_QUOTE = r"[\"'`*”’)]*"


def rests_on_its_answer(question: Question) -> bool:
    """Whether the right answer is all that it takes to pass."""
    needs_a_call = any(check.kind in ("called", "state") for check in question.checks)
    acts = question.script or question.intent or question.writes or needs_a_call
    return bool(question.expected) and not question.unscorable and not acts


def audit_wording(questions: Sequence[Question]) -> Iterator[Note]:
    answered = list(filter(rests_on_its_answer, questions))
    if not answered:
        for rule in ("answer-in-question", "coin-toss"):
            yield Skipped(rule, "no question is passed by its answer alone")
    for question in answered:
        if finding := _given_away(question):
            yield finding
    yield from _duplicates(questions)


def _given_away(question: Question) -> Finding | None:
    answer, prompt = " ".join((question.expected or "").split()), " ".join(question.prompt.split())
    if as_boolean(answer) is not None:
        return Finding("coin-toss", "warning", question.id, "A guess at yes or no is right half the time.")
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
        return Finding("coin-toss", "warning", question.id, "The question offers its answer as one of a few.")
    by_chance = len(answer) <= 2 and answer.isascii()
    message = f'Its text holds the answer, "{shorten(answer)}"{", perhaps by chance" if by_chance else ""}.'
    return Finding("answer-in-question", "warning" if by_chance else "error", question.id, message)


def _duplicates(questions: Sequence[Question]) -> Iterator[Finding]:
    first: dict[Hashable, Question] = {}
    for question in questions:
        # Cases may well share a prompt and check different things.
        if question.checks or question.script:
            continue
        words = re.findall(r"\w+|[^\w\s.,;:?!'\"`]", question.prompt.casefold())
        twin = first.setdefault(("text", *words, question.skill), question)
        if twin is not question:
            clash = "" if twin.expected == question.expected else ", and pins another answer"
            yield Finding("duplicate", "error", question.id, f"It repeats question {twin.id}{clash}.")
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
                yield Finding("duplicate", "warning", question.id, message)
                break
