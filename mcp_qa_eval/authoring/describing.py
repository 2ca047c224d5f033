"""Has an agent reword the tools from what went wrong, and accepts only wording that gives no answer away."""

from collections.abc import Iterator, Sequence

from mcp_qa_eval.analysis.contract import tool_changes
from mcp_qa_eval.analysis.experiment import took_a_detour
from mcp_qa_eval.authoring.author import STOP, Author, OwnTool, RejectedError
from mcp_qa_eval.checks.matchers import as_boolean, stands_in
from mcp_qa_eval.client.overlay import Overlay, read_overlay, reworded
from mcp_qa_eval.core.baseline import Contract
from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.json_values import JsonObject, leaves
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Run
from mcp_qa_eval.core.secrets import REDACTED, redact
from mcp_qa_eval.core.text import folded, shorten, words_of
from mcp_qa_eval.core.tools import Server, Toolbox, call_text
from mcp_qa_eval.core.trial import ERROR_ENDINGS, Trial
from mcp_qa_eval.results.comparison import ToolChange
from mcp_qa_eval.results.questions import QuestionResult, TrialResult

_SYSTEM = """\
You improve the descriptions of an MCP server's tools. A model used the tools to answer questions, and you \
get its transcripts: some with a wrong answer, some with wasted calls.

Find out why. A description may be false, or leave out something that a caller must know: what a filter \
leaves out by default, what a figure includes, the form of an argument, how to get the next page. Trust no \
description. Call the tools, and check each claim against the results, also in the tools that the \
transcripts don't use. Then call submit_descriptions with the texts that should change.

Each text replaces the old one, so keep what was true in it. Write what you have checked, as briefly as a \
maintainer would. It will be measured on other questions, which you can't see, so describe the tool, and put \
in no answer, name or wording from these."""

_OVERLAY = {
    "type": "object",
    "description": "By the tool's name.",
    "additionalProperties": {
        "type": "object",
        "properties": {
            "description": {"type": "string"},
            "arguments": {
                "type": "object",
                "description": "By the argument's name. `filter.tag` reaches into an object.",
                "additionalProperties": {"type": "string"},
            },
        },
    },
}

_WORDS_OF_A_QUOTE = 6
_ROOM_IN_A_TEXT = 500
_ROOM_IN_ALL = 1500
_MOST_QUESTIONS = 12
_TRIALS_SHOWN = 2
_CALLS_SHOWN = 12
_LONGEST_RESULT = 1200


async def write_descriptions(
    author: Author,
    server: Toolbox,
    run: Run,
    shown: Sequence[QuestionResult],
    guarded: Sequence[Question],
    last_try: Overlay | None,
) -> Overlay | str:
    """Or why there are none. Only `shown` reach the agent. Raises `OutageError`."""
    accepted: list[Overlay] = []
    refusals = [""]

    async def submit(arguments: JsonObject) -> str:
        try:
            overlay = read_overlay(arguments, "It")
            check_overlay(overlay, server.server, guarded, [each.case for each in shown])
        except SetupError as error:
            refusals.append(f" Its last try went back: {error}")
            raise
        accepted.append(overlay)
        return f"Accepted. {STOP}"

    description = "Hand in the new descriptions. If they break a rule, they come back with the reason."
    prompt = "\n\n".join(_evidence(run, shown))
    if last_try:
        prompt = (
            "The tools show you their original descriptions. These transcripts were made with the last try "
            f"laid over them. Hand in a whole new try, with what was good in this one:\n"
            f"{last_try.model_dump_json(exclude_defaults=True)}\n\n{prompt}"
        )
    trial = await author.attempt(
        _SYSTEM,
        prompt,
        server,
        [OwnTool("submit_descriptions", description, {"tools": _OVERLAY}, submit)],
        is_done=lambda: bool(accepted),
    )
    if accepted:
        return accepted[0]
    if trial.ending in ERROR_ENDINGS or trial.withheld:
        raise OutageError(f"The writing agent failed: {trial.detail or trial.withheld}")
    return f"The writing agent handed in nothing that could be tried.{refusals[-1]}"


def changes_by(overlay: Overlay, server: Server) -> tuple[ToolChange, ...]:
    server = server.but(tools=tuple(server.own_tools))
    return tuple(
        tool_changes(*(Contract.of(each, whole=True) for each in (server, reworded(server, overlay, "It"))))
    )


def check_overlay(
    overlay: Overlay, server: Server, questions: Sequence[Question], seen: Sequence[Question]
) -> None:
    """Raises `SetupError`. It quotes only the answers of those `seen`, since the others are held out."""
    before = Contract.of(server.but(tools=tuple(server.own_tools)), whole=True)
    changes = changes_by(overlay, server)
    if not changes:
        raise RejectedError("It changes no description.")
    # What the server says already gives nothing more away.
    said = "\n".join(map(str, leaves(before.model_dump())))
    for change in changes:
        old, new, where = change.before or "", change.after or "", f"{change.tool} ({change.part})"
        if held := [each for each in questions if _holds_answer(new, each) and not _holds_answer(said, each)]:
            which = "".join(f' ("{shorten(each.expected or "")}")' for each in held if each in seen)
            raise RejectedError(
                f"The text of {where} holds a pinned answer{which}. Take no example from the data."
            )
        if any(_quotes(new, each.prompt) - _quotes(said, each.prompt) for each in questions):
            raise RejectedError(f"The text of {where} holds a question's wording. Describe the tool instead.")
        if REDACTED in redact(new):
            raise RejectedError(f"The text of {where} holds a secret. Leave it out.")
        if len(new) > (limit := len(old) + max(_ROOM_IN_A_TEXT, len(old) // 2)):
            raise RejectedError(
                f"The text of {where} is bloated: {len(new):,} characters, where {limit:,} may be."
            )
    added = sum(len(change.after or "") - len(change.before or "") for change in changes)
    if added > (limit := max(_ROOM_IN_ALL, len(said) // 4)):
        raise RejectedError(
            f"It bloats the descriptions by {added:,} characters, where {limit:,} may be added."
        )


def _holds_answer(text: str, question: Question) -> bool:
    """Any description may need a yes, or a single digit."""
    answer = folded(question.expected or "")
    return len(answer) > 1 and as_boolean(answer) is None and stands_in(answer, folded(text))


def _quotes(text: str, prompt: str) -> set[tuple[str, ...]]:
    size = max(3, min(_WORDS_OF_A_QUOTE, len(words_of(prompt))))
    ours, theirs = (
        {tuple(words[n : n + size]) for n in range(len(words) - size + 1)}
        for words in map(words_of, (text, prompt))
    )
    return ours & theirs


def _evidence(run: Run, questions: Sequence[QuestionResult]) -> Iterator[str]:
    """The worst questions first, each with a few trials that differ."""
    server = run.header.variants[0].server
    for question in sorted(questions, key=lambda each: each.share.rate or 0)[:_MOST_QUESTIONS]:
        passed, graded = question.share
        yield f"## {question.question}\nRight answer: {question.expected}\nPassed {passed} of {graded}."
        ways: dict[object, tuple[TrialResult, Trial]] = {}
        for result in sorted(question.trials, key=lambda each: each.outcome == "pass"):
            made = run.trial(result.key)
            if made and (result.outcome == "fail" or took_a_detour(made.trial, server)):
                ways.setdefault((result.cause, result.answer), (result, made.trial))
        for result, trial in list(ways.values())[:_TRIALS_SHOWN]:
            yield "\n".join(_transcript(result, trial))


def _transcript(result: TrialResult, trial: Trial) -> Iterator[str]:
    yield f"A trial that {'failed' if result.outcome == 'fail' else 'passed, with wasted calls'}:"
    for made in list(trial.exchanges)[:_CALLS_SHOWN]:
        text = made.result.text
        half = _LONGEST_RESULT // 2  # The end of a page says whether there are more.
        yield f"Call: {call_text(made.call, 300)}"
        yield f"Result: {text if len(text) <= _LONGEST_RESULT else f'{text[:half]} […] {text[-half:]}'}"
    told = {
        "Its answer": trial.answer,
        "Its summary": trial.summary,
        "Its feedback": trial.feedback,
        "Likely cause": result.reason,
        "A call that leads to the answer": result.parting.good if result.parting else None,
        "Possible fix": result.fix,
    }
    yield from (f"{label}: {shorten(text, 600)}" for label, text in told.items() if text)
