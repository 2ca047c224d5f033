"""Has an agent prove one question, and only then looks at the pinned answer."""

from mcp_qa_eval.authoring.author import STOP, Author, OnlyReads, OwnTool, about_variables
from mcp_qa_eval.authoring.guide import GUIDE
from mcp_qa_eval.authoring.proofs import PROOF_ARGUMENT, ProofChecker, SoundProof
from mcp_qa_eval.checks.grading import leaked_answer
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Match, MatchKind, Question
from mcp_qa_eval.core.replies import without_tags
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.trial import ERROR_ENDINGS
from mcp_qa_eval.core.variables import fill
from mcp_qa_eval.results.authoring import ProvedQuestion

_SYSTEM = f"""\
Write a proof of the answer to the user's question. First call the server's tools until you know the answer \
and the shape of their results. Then run your proof with try_proof, and hand it in with submit_proof. The \
first sound proof is final. If the question takes something for granted that the data contradicts, hand in a \
proof that assumes it, with premise_is_false. If no proof is possible, say why in one sentence.

{GUIDE}"""


class _Submission:
    def __init__(self, checker: ProofChecker, prompt: str) -> None:
        self._checker = checker
        self._prompt = prompt
        self.accepted: SoundProof | None = None
        self.last_refusal = ""
        description = "Hand in the proof. If it is not sound, it comes back with the reason."
        arguments: dict[str, JsonObject] = {
            "proof": PROOF_ARGUMENT,
            "premise_is_false": {"type": "boolean", "default": False},
        }
        self.tool = OwnTool("submit_proof", description, arguments, self._submit)

    async def _submit(self, arguments: JsonObject) -> str:
        if not self.accepted:
            try:
                if arguments.get("premise_is_false") is True:
                    sound = await self._checker.refuting(arguments)
                else:
                    sound = await self._checker.sound(arguments, self._prompt)
            except SetupError as error:
                self.last_refusal = str(error)
                raise
            self.accepted = self.accepted or sound  # An outside agent may hand in two at once.
        return f"Accepted. {STOP}"


async def prove(question: Question, author: Author, checker: ProofChecker, match: Match) -> ProvedQuestion:
    """Raises `FatalModelError` or `BudgetError`."""
    server = checker.server.server
    asked = fill(question, server.variables)
    submission = _Submission(checker, question.prompt)
    trial = await author.attempt(
        _SYSTEM + about_variables(server),
        asked.prompt,
        OnlyReads(checker.server),
        [checker.try_tool, submission.tool],
        is_done=lambda: submission.accepted is not None,
    )
    if sound := submission.accepted:
        if leak := leaked_answer(question, (*trial.exchanges, *sound.derivation.exchanges)):
            return ProvedQuestion(question, "error", leak)
        return _compared(question, asked, sound, match)
    if trial.ending in ERROR_ENDINGS or trial.withheld:
        return ProvedQuestion(question, "error", trial.detail or trial.withheld)
    reasons = {
        "Its last proof went back": submission.last_refusal,
        "It was stopped": trial.detail,
        "It said": without_tags(trial.reply).strip(),
    }
    why = "".join(f" {label}: {shorten(text, 300)}" for label, text in reasons.items() if text)
    return ProvedQuestion(question, "unproven", f"The agent gave no sound proof.{why}")


def _compared(question: Question, asked: Question, sound: SoundProof, match: Match) -> ProvedQuestion:
    proven, calls = question.but(proof=sound.proof), sound.derivation.exchanges
    if premise := sound.derivation.broken_premise:
        return ProvedQuestion(proven, "disputed", f"Its premise is false: {premise}", None, calls)
    verdict = match_answer(asked.expected or "", sound.value, asked.match or match)
    if verdict.outcome == "pass":
        return ProvedQuestion(proven, "proved", "", sound.value, calls)
    # To `loose`, 5.50 may be a version, and is not 5.5. But a proof's number can have no other spelling.
    kinds: list[MatchKind] = ["loose", "number" if sound.derivation.is_number else "boolean"]
    for kind in () if question.match else kinds:
        if match_answer(asked.expected or "", sound.value, Match(kind=kind)).outcome == "pass":
            note = f'Only the form differs, so it gets match="{kind}".'
            return ProvedQuestion(proven.but(match=Match(kind=kind)), "proved", note, sound.value, calls)
    if verdict.outcome == "error":
        return ProvedQuestion(question, "error", verdict.reason, sound.value, calls)
    why = "Only the form differs, but the question has a matcher of its own." * verdict.near_miss
    if not why and match_answer(asked.expected or "", sound.value, Match(kind="list")).outcome == "pass":
        why = 'Only the order differs. If any order will do, give it match="list".'
    return ProvedQuestion(proven, "disputed", why, sound.value, calls)
