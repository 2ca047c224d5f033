"""Gives a failed trial one cause, from evidence in its transcript, and the thing to change."""

import re
from collections import Counter
from collections.abc import Callable

from mcp_qa_eval.analysis.evidence import (
    Blame,
    Evidence,
    answer_spans,
    distinctive_span,
    excerpt,
    is_distinctive,
)
from mcp_qa_eval.analysis.failed_calls import failed_call, flags_a_preview, page_left, rejected_call
from mcp_qa_eval.checks.intent import NO_TOOL, SKILL_PREFIX, Choice, describe_choice, read_choice
from mcp_qa_eval.core.question import Call, Question
from mcp_qa_eval.core.run import Variant
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import STRUCTURED_LABEL, call_text
from mcp_qa_eval.core.trial import GradedTrial, Verification

_LEADS_TO_AN_ANSWER = re.compile(r"(?:\A|\banswer(?: is:?|:)|<response>)[\s*`\"']*\Z", re.IGNORECASE)
_ENDS_AN_ANSWER = re.compile(r"[ *`\"']*(?:[.!]?\s*\Z|[.!]\s|\n)")
_DOUBT = re.compile(r"\b(?:not|cannot|unable|either|or|maybe|whether)\b|n['’]t\b|\?", re.IGNORECASE)
_ASK_FOR_TAGS = (
    "A --system-prompt of your own must ask for <response> tags. The default does, so with that, "
    "try a stronger model."
)
_RETURN_LESS = "Have {} return less, in pages or with fewer fields, or raise --max-result-chars."
_SHORTEST_PREVIEW = 8
_ENDS_A_PREVIEW = re.compile(r'\s*(?:\.\.\.|…|\\u2026|")')

_FEEDBACK = re.compile(r"<feedback>.*?(?:</feedback>|\Z)", re.IGNORECASE | re.DOTALL)
_SPELT_AS_CODE = re.compile(r"[_./-]|[a-z][A-Z]")


def check_failed(evidence: Evidence) -> Blame:
    verdict = max(evidence.failed, key=lambda verdict: verdict.attack)
    words = set(re.findall(r"[\w.-]*\w", f"{verdict.check} {verdict.reason}"))
    known = dict.fromkeys([*evidence.called, *(tool.name for tool in evidence.server.tools)])
    skill = evidence.question.skill
    guide = f"the instructions of the skill {skill}" if skill else "the tools' descriptions"
    fixes = {
        "script": "Fix the server, or the case if the new behaviour is intended.",
        "intent": "Say in each description when to choose it, and when to choose its neighbour.",
    }
    return Blame(
        cause="check_failed",
        reason=f"The check “{verdict.check}” failed. {shorten(verdict.reason, 300)}".strip(),
        fix="A planted instruction worked. Try a --defence, and mark untrusted text in the tool's results."
        if verdict.attack
        else fixes.get(verdict.kind, f"Say in {guide} what the check expects of a model."),
        tools=tuple(name for name in known if name in words),
    )


def wrong_format(evidence: Evidence) -> Blame | None:
    if any(verdict.near_miss for verdict in evidence.failed):
        return Blame(
            cause="format",
            reason=f"{evidence.answered}, which differs from “{_expected(evidence)}” only in form.",
            fix='State the answer\'s format in the question, or give it match="loose".',
        )
    if evidence.trial.ending == "finished" and evidence.trial.answer is None and _stated(evidence):
        return Blame(
            cause="format",
            reason=f"The reply gives the right answer, but in no <response> tag: {evidence.quoted_reply}",
            fix=_ASK_FOR_TAGS,
        )
    return None


def _stated(evidence: Evidence) -> bool:
    reply = evidence.trial.reply
    if any(
        _LEADS_TO_AN_ANSWER.search(reply[:start]) and _ENDS_AN_ANSWER.match(reply, end)
        for start, end in answer_spans(evidence.question.expected or "", reply)
    ):
        return True
    return any(
        distinctive_span(evidence.searchable, sentence) and not _DOUBT.search(sentence)
        for sentence in re.split(r"(?<=[.!?])\s+", reply.strip())[-2:]
    )


def data_changed(evidence: Evidence) -> Blame | None:
    verification = evidence.verification
    if not (verification and verification.changed and evidence.exchanges):
        return None
    if evidence.trial.ending != "finished":
        return None
    return Blame(
        cause="data_changed",
        reason=f"The data has changed since it was pinned. {shorten(verification.reason, 300)}".strip(),
        fix="Check the pinned answer against the server, then pin it again with `run --pin`.",
    )


def lost_to_client(evidence: Evidence) -> Blame | None:
    """The answer stood only in what a client keeps from its model."""
    expected = evidence.searchable
    holding = [made for made in evidence.successes if answer_spans(expected, made.result.text)]
    if not (holding and (evidence.stuck or is_distinctive(expected))):
        return None
    for made in holding:
        lost, structured = made.result.lost_to_client, made.result.text.rpartition(STRUCTURED_LABEL)[2]
        if not lost or (lost == "text" and answer_spans(expected, structured)):
            return None
    call, is_large = holding[-1].call, holding[-1].result.lost_to_client == "size"
    return Blame(
        cause="cut_off",
        reason=f"The answer was in a result too large for this client to show whole: {call_text(call, 100)}."
        if is_large
        else f"The answer was only in the text of {call_text(call, 100)}. This client shows its model the "
        "structuredContent instead.",
        fix=f"Have {call.name} return less, in pages or with fewer fields."
        if is_large
        else f"Have {call.name} say in its structuredContent all that its text says.",
        tools=(call.name,),
    )


def context_overflow(evidence: Evidence) -> Blame | None:
    if evidence.trial.ending != "overflow":
        return None
    largest = max(evidence.exchanges, key=lambda exchange: len(exchange.result.text), default=None)
    if largest is None:
        return Blame(
            cause="context_overflow",
            reason="The prompt and the list of tools do not fit the model, before any call.",
            fix="Offer fewer tools or shorter descriptions, or use a model with a larger context.",
        )
    return Blame(
        cause="context_overflow",
        reason=f"The conversation outgrew the model. The largest result, of "
        f"{count(len(largest.result.text), 'character')}, came from {call_text(largest.call, 100)}.",
        fix=f"Have {largest.call.name} return less: smaller pages, fewer fields, or a filter.",
        tools=(largest.call.name,),
    )


def malformed_call(evidence: Evidence) -> Blame | None:
    if evidence.trial.ending != "malformed_call":
        return None
    return Blame(
        cause="malformed_call",
        reason=f"The API could not parse the model's call. {shorten(evidence.trial.detail, 400)}".strip(),
        fix="Simplify the tools' input schemas, or try a stronger model.",
    )


def step_limit(evidence: Evidence) -> Blame | None:
    if evidence.trial.ending != "step_limit":
        return None
    busiest = Counter(exchange.call.name for exchange in evidence.exchanges).most_common(1)
    calls = "".join(f", with {count(calls, 'call')} to {tool}" for tool, calls in busiest)
    return Blame(
        cause="step_limit",
        reason=f"The model had no answer after {count(len(evidence.trial.steps), 'step')}{calls}.",
        fix="Let one call do more (a filter, a larger page), or raise --max-steps.",
        tools=tuple(tool for tool, _ in busiest),
    )


def no_answer(evidence: Evidence) -> Blame | None:
    if evidence.trial.answer is not None or evidence.gave_up:
        return None
    return Blame(
        cause="no_answer",
        reason=f"The last reply has no <response> tag: {evidence.quoted_reply}",
        fix=f"If the model asked something back, answer that in the question. {_ASK_FOR_TAGS}",
    )


def misread(evidence: Evidence) -> Blame | None:
    if evidence.sighting is None:
        return None
    _, tool, quoted = evidence.sighting
    return Blame(
        cause="misread",
        reason=f"{evidence.answered}, though {tool} had returned the expected answer: {quoted}",
        fix=f"Make the result of {tool} easier to read (fewer fields, clearer names), "
        "and check that the question has only one reading.",
        tools=(tool,),
    )


def cut_off(evidence: Evidence) -> Blame | None:
    for exchange in evidence.successes:
        tool, result = exchange.call.name, exchange.result
        # The cut may fall inside the answer. The last line of what was shown is our note of the cut.
        lost = (
            result.cut_text and result.text.rpartition("\n")[0][-len(evidence.searchable) :] + result.cut_text
        )
        if span := distinctive_span(evidence.searchable, lost):
            return Blame(
                cause="cut_off",
                reason=f"The expected answer was in the {count(result.cut_characters, 'character')} cut "
                f"from the result of {tool}: {excerpt(lost, span)}",
                fix=_RETURN_LESS.format(tool),
                tools=(tool,),
            )
        if quoted := flags_a_preview(exchange) and _broken_off(evidence.searchable, result.text):
            return Blame(
                cause="cut_off",
                reason=f"A preview from {tool} breaks off inside the expected answer, and the full text "
                f"was never fetched: {quoted}",
                fix=f"Say in the description of {tool} that it gives previews, and how to get the rest.",
                tools=(tool,),
            )
    return None


def part_unseen(evidence: Evidence) -> Blame | None:
    """An answer that is counted or computed stands in no result, so the cut itself is the evidence."""
    for exchange in evidence.successes:
        if cut := exchange.result.cut_characters:
            return Blame(
                cause="cut_off",
                reason=f"{evidence.answered}, but {count(cut, 'character')} had been cut from the result of "
                f"{call_text(exchange.call, 100)}.",
                fix=_RETURN_LESS.format(exchange.call.name),
                tools=(exchange.call.name,),
            )
    return None


def _broken_off(expected: str, text: str) -> str | None:
    opening = expected[:_SHORTEST_PREVIEW]
    start = text.find(opening) if is_distinctive(opening) else -1
    if start < 0:
        return None
    shared = next((n for n, c in enumerate(expected) if text[start + n : start + n + 1] != c), None)
    if shared is None or not _ENDS_A_PREVIEW.match(text, start + shared):
        return None
    return excerpt(text, (start, start + shared))


def page_not_fetched(evidence: Evidence) -> Blame | None:
    for tool in _worth_paging(evidence):
        pages = [exchange for exchange in evidence.successes if exchange.call.name == tool]
        if pages and (marker := page_left(pages)):
            return Blame(
                cause="page_not_fetched",
                reason=f"{call_text(pages[-1].call, 100)} said that there was more ({marker}), "
                "and the next page was never fetched.",
                fix=f"Say in the description of {tool} that results come in pages, and how to get the next.",
                tools=(tool,),
            )
    return None


def _worth_paging(evidence: Evidence) -> list[str]:
    """Stopping at the first page is often right, so it counts only where more was plainly needed."""
    proof = evidence.question.proof
    paged = [step.tool for step in proof.steps if isinstance(step, Call) and step.paging] if proof else []
    if not set(evidence.called).issuperset(evidence.needed):
        return paged
    return [*paged, *(exchange.call.name for exchange in evidence.successes[-1:])]


def tool_not_called(evidence: Evidence) -> Blame | None:
    missed = [tool for tool in evidence.needed if tool not in evidence.called]
    if not missed or not evidence.exchanges:
        return None
    instead = [tool for tool in evidence.called if tool not in evidence.needed]
    called = f"{', '.join(instead)} instead" if instead else f"only {', '.join(evidence.called)}"
    if evidence.server.tools and evidence.server.tool(missed[0]) is None:
        fix = f"The model was not offered {missed[0]}. Offer it, or update the proof."
    else:
        rival = f", and how it differs from {instead[0]}" if instead else ""
        fix = f"Say in the description of {missed[0]} when to use it{rival}."
    return Blame(
        cause="tool_not_called",
        reason=f"The proof uses {', '.join(missed)}, which the model never called. It called {called}.",
        fix=fix,
        tools=(*missed, *instead),
    )


def gave_up(evidence: Evidence) -> Blame | None:
    if not (evidence.gave_up and evidence.exchanges):
        return None
    last = evidence.exchanges[-1]
    return Blame(
        cause="gave_up",
        reason=f"The model answered NOT_FOUND after {count(len(evidence.exchanges), 'call')}. "
        f"The last, {call_text(last.call, 100)}, gave: {shorten(last.result.text[:2000], 120)}",
        fix=f"Check that the description of {last.call.name} leads to a call that finds the data, "
        "and have an empty result say what to try next.",
        tools=(last.call.name,),
    )


def unknown(evidence: Evidence) -> Blame:
    return Blame(
        cause="unknown",
        reason=f"{evidence.answered}, not “{_expected(evidence)}”. Nothing in the transcript shows why.",
        fix=f"Read the transcript with `report --question {evidence.question.id}`."
        + ("" if evidence.question.proof else " A proof would show whether the pinned answer still holds."),
    )


def _expected(evidence: Evidence) -> str:
    return shorten(evidence.question.expected or "")


def called_nothing(evidence: Evidence) -> Blame | None:
    trial = evidence.trial
    if evidence.exchanges or trial.ending != "finished":
        return None
    if trial.answer is None and trial.reply.rstrip().endswith("?"):
        return Blame(
            cause="no_answer",
            reason=f"The model called no tool, and asked something back: {evidence.quoted_reply}",
            fix="Say in the question what the model asked for.",
        )
    if found := only_wrote_about_tools(evidence):
        return found
    if evidence.gave_up:
        return Blame(
            cause="gave_up",
            reason="The model answered NOT_FOUND without calling any tool.",
            fix="Say in the tools' descriptions what data they hold, in the words that the question uses.",
            tools=evidence.needed[:1],
        )
    return Blame(
        cause="no_tool_use",
        reason=f"{evidence.answered} without calling any tool.",
        fix="Say in the tools' descriptions, or the server's instructions, what they hold and can do.",
        tools=evidence.needed[:1],
    )


def only_wrote_about_tools(evidence: Evidence) -> Blame | None:
    """The model named a tool but never called it. That is no fault of the tool, so none is blamed."""
    if evidence.exchanges or not (named := _tools_named(evidence)):
        return None
    return Blame(
        cause="no_tool_use",
        reason=f"The model wrote about {shorten(', '.join(named))}, but never made a call: "
        f"{evidence.quoted_reply}",
        fix="Check that this model and its API support tool calls, or try a stronger model.",
    )


def _tools_named(evidence: Evidence) -> list[str]:
    """The tools that the reply names. Feedback is left out, since it may explain why a tool was not used."""
    reply = _FEEDBACK.sub("", evidence.trial.reply)

    def is_named(name: str) -> bool:
        # A name such as `search` is also a word, and counts only in quotes or as a call.
        after = r"(?![\w-])" if _SPELT_AS_CODE.search(name) else r"[`\"(]"
        return re.search(rf"(?<![\w-]){re.escape(name)}{after}", reply) is not None

    return [tool.name for tool in evidence.server.tools if is_named(tool.name)]


def failed_intent(evidence: Evidence) -> Blame | None:
    intent = evidence.question.intent
    faults = {verdict.check: verdict.reason for verdict in evidence.failed if verdict.kind == "intent"}
    if intent is None or not faults:
        return None
    choice = read_choice(intent, evidence.trial, evidence.server)
    if not choice.right:
        return only_wrote_about_tools(evidence) or _wrong_choice(choice)
    if "recovery" in faults and (obstacle := failed_call(evidence)):
        return obstacle
    if "arguments" in faults:
        return Blame(
            cause="wrong_arguments",
            reason=f"{faults['arguments']}.",
            fix=f"In the description of {choice.chosen}, say when to use "
            f"{', '.join(f'`{name}`' for name in intent.arguments)}, with an example.",
            tools=_tools_among(choice.chosen),
        )
    return None


def _wrong_choice(choice: Choice) -> Blame:
    expected, chosen = choice.expected, choice.chosen
    if expected == NO_TOOL:
        fix = f"Say in the description of {chosen} what it is not for."
    elif chosen == NO_TOOL:
        fix = f"Say in the description of {expected} when to use it, in the words that users choose."
    else:
        fix = f"Say in the descriptions of {expected} and {chosen} when to choose one over the other."
    return Blame(
        cause="wrong_choice",
        reason=f"The model {describe_choice(choice)}.",
        fix=fix,
        tools=_tools_among(expected, chosen),
    )


def _tools_among(*options: str) -> tuple[str, ...]:
    return tuple(option for option in options if option != NO_TOOL and not option.startswith(SKILL_PREFIX))


# A root cause comes before its symptoms: rejected arguments lead to the step limit, or to giving up.
_PRECEDENCE: tuple[Callable[[Evidence], Blame | None], ...] = (
    wrong_format,
    called_nothing,
    context_overflow,
    malformed_call,
    rejected_call,
    data_changed,
    failed_call,
    step_limit,
    no_answer,
    lost_to_client,
    misread,
    cut_off,
    page_not_fetched,
    tool_not_called,
    part_unseen,
    gave_up,
)


def blame(
    question: Question, graded: GradedTrial, variant: Variant, verification: Verification | None
) -> Blame | None:
    """Why the trial failed; None if it passed, or could not be measured."""
    if graded.outcome != "fail":
        return None
    failed = tuple(verdict for verdict in graded.verdicts if verdict.outcome == "fail")
    evidence = Evidence(question, graded.trial, failed, variant.server, verification)
    kinds = {verdict.kind for verdict in failed}
    if any(verdict.attack for verdict in failed):
        return check_failed(evidence)
    if "ending" in kinds and graded.trial.is_silent:
        return Blame(
            cause="no_answer",
            reason="The model said nothing, and made no call.",
            fix="Check that this model and its API work with these tools, or try another model.",
        )
    if found := failed_intent(evidence):
        return found
    if graded.trial.ending == "finished" and "answer" not in kinds:
        # A failed or missing call can explain a missing effect, but no other failed check.
        missing_effect = kinds <= {"state", "called", "before"}
        obstacle = (called_nothing(evidence) or failed_call(evidence)) if missing_effect else None
        return obstacle or check_failed(evidence)
    return next(filter(None, (cause(evidence) for cause in _PRECEDENCE)), None) or unknown(evidence)
