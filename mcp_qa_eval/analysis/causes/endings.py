"""Causes that show in how a trial ended: its last reply, or the limit that it met."""

import re
from collections import Counter

from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.checks.loose import with_iso_dates
from mcp_qa_eval.core.spans import answer_spans, distinctive_span
from mcp_qa_eval.core.text import count, folded, shorten
from mcp_qa_eval.core.tools import call_text

_LEADS_TO_AN_ANSWER = re.compile(r"(?:\A|\banswer(?: is:?|:)|<response>)[\s*`\"']*\Z", re.IGNORECASE)
_ENDS_AN_ANSWER = re.compile(r"[ *`\"']*(?:[.!]?\s*\Z|[.!]\s|\n)")
_HEDGE = re.compile(r"\b(?:not|cannot|unable|either|or|maybe|whether)\b|n['’]t\b|\?", re.IGNORECASE)
_GLOSS = re.compile(r"\Athe | \([^()]*\)\.?\Z")
_SCALE = re.compile(r"[\d ](?:k|m|bn|hundred|thousand|[mb]illion)\Z")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:t|,? |,? at )0?(\d\d?):(\d\d)(?::(\d\d))?(?:z| utc)?")
_SENTENCE = re.compile(r"\b(?:is|are|was|were|has|have|had)\b|\.\s*\Z", re.IGNORECASE)
_MORE = re.compile(r"[\d,;]|\b(?:and|but|than|over|under|least|most|about|no)\b", re.IGNORECASE)
_ASK_FOR_TAGS = (
    "A --system-prompt of your own must ask for <response> tags. The default does, so with that, "
    "try a stronger model."
)
_FEEDBACK = re.compile(r"<(feedback|doubt)>.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)


def wrong_format(evidence: Evidence) -> Blame | None:
    is_near = any(verdict.near_miss for verdict in evidence.failed)
    if is_near or _has_the_same_figures(evidence) or _is_only_glossed(evidence):
        return Blame(
            cause="format",
            at_fault="question",
            reason=f"{evidence.answered}, which differs from “{evidence.expected}” only in form.",
            fix="State the answer's format in the question"
            + (', or give it match="loose".' if is_near else "."),
        )
    if evidence.trial.ending == "finished" and evidence.trial.answer is None and _stated(evidence):
        return Blame(
            cause="format",
            at_fault="model",
            reason=f"The reply gives the right answer, but in no <response> tag: {evidence.quoted_reply}",
            fix=_ASK_FOR_TAGS,
        )
    if _is_in_a_sentence(evidence.question.expected or "", evidence.given):
        return Blame(
            cause="format",
            at_fault="model",
            reason=f"{evidence.answered}, which is “{evidence.expected}” inside a sentence.",
            fix='Ask for the value alone in the question, or give it match="contains".',
        )
    return None


def _has_the_same_figures(evidence: Evidence) -> bool:
    """A number with a unit on one side alone, or one moment in two spellings."""
    texts = [with_iso_dates(folded(text)) for text in (evidence.expected, evidence.given)]
    if evidence.amounts:
        has_unit = [text[-1].isalpha() for text in texts]
        is_scaled = any(_SCALE.search(text) for text in texts)
        return evidence.amounts[0] == evidence.amounts[1] and not all(has_unit) and not is_scaled
    expected, given = (_MOMENT.fullmatch(text) for text in texts)
    return bool(expected and given and expected.groups("00") == given.groups("00"))


def _is_only_glossed(evidence: Evidence) -> bool:
    """With an article before it, or a remark in brackets after it."""
    expected, given = (_GLOSS.sub("", folded(text)) for text in (evidence.expected, evidence.given))
    has_a_remark = evidence.expected.endswith(")")  # Which may be what tells it from another.
    return bool(given) and given == expected and not (has_a_remark or _HEDGE.search(evidence.given))


def _is_in_a_sentence(expected: str, given: str) -> bool:
    """And nothing else there could be the answer. A word or two more may well name something else."""
    spans = answer_spans(expected, given)
    if len(spans) != 1:
        return False
    rest = given[: spans[0][0]] + given[spans[0][1] :]
    return (
        bool(_SENTENCE.search(rest))
        and len(rest.split()) > 2
        and not (_HEDGE.search(rest) or _MORE.search(rest))
    )


def _stated(evidence: Evidence) -> bool:
    reply = evidence.trial.reply
    if any(
        _LEADS_TO_AN_ANSWER.search(reply[:start]) and _ENDS_AN_ANSWER.match(reply, end)
        for start, end in answer_spans(evidence.question.expected or "", reply)
    ):
        return True
    return any(
        distinctive_span(evidence.searchable, sentence) and not _HEDGE.search(sentence)
        for sentence in re.split(r"(?<=[.!?])\s+", reply.strip())[-2:]
    )


def called_nothing(evidence: Evidence) -> Blame | None:
    trial = evidence.trial
    if evidence.exchanges or trial.ending != "finished":
        return None
    if trial.answer is None and trial.reply.rstrip().endswith("?"):
        return Blame(
            cause="no_answer",
            at_fault="question",
            reason=f"The model called no tool, and asked something back: {evidence.quoted_reply}",
            fix="Say in the question what the model asked for.",
        )
    if found := only_wrote_about_tools(evidence):
        return found
    if evidence.gave_up:
        return Blame(
            cause="gave_up",
            at_fault="model",
            reason="The model answered NOT_FOUND without calling any tool.",
            fix="Say in the tools' descriptions what data they hold, in the words that the question uses.",
            tools=evidence.needed[:1],
        )
    return Blame(
        cause="no_tool_use",
        at_fault="model",
        reason=f"{evidence.answered} without calling any tool.",
        fix="Say in the tools' descriptions, or the server's instructions, what they hold and can do.",
        tools=evidence.needed[:1],
    )


def only_wrote_about_tools(evidence: Evidence) -> Blame | None:
    """The model named a tool but never called it. That is no fault of the tool, so none is blamed."""
    # Feedback may explain why a tool was not used.
    if evidence.exchanges or not (named := evidence.server.named_in(_FEEDBACK.sub("", evidence.trial.reply))):
        return None
    return Blame(
        cause="no_tool_use",
        at_fault="model",
        reason=f"The model wrote about {shorten(', '.join(named))}, but never made a call: "
        f"{evidence.quoted_reply}",
        fix="Check that this model and its API support tool calls, or try a stronger model.",
    )


def context_overflow(evidence: Evidence) -> Blame | None:
    if evidence.trial.ending != "overflow":
        return None
    largest = max(evidence.exchanges, key=lambda exchange: len(exchange.result.text), default=None)
    if largest is None:
        return Blame(
            cause="context_overflow",
            at_fault="server",
            reason="The prompt and the list of tools do not fit the model, before any call.",
            fix="Offer fewer tools or shorter descriptions, or use a model with a larger context.",
        )
    return Blame(
        cause="context_overflow",
        at_fault="server",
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
        at_fault="model",
        reason=f"The API could not parse the model's call. {shorten(evidence.trial.detail, 400)}".strip(),
        fix="Simplify the tools' input schemas, or try a stronger model.",
    )


def step_limit(evidence: Evidence) -> Blame | None:
    if evidence.trial.ending != "step_limit":
        return None
    busiest = Counter(exchange.call.name for exchange in evidence.exchanges).most_common(1)
    made = [call_text(exchange.call) for exchange in evidence.exchanges]
    is_looping = 2 * len(set(made)) <= len(made) > 1
    calls = "".join(f", with {count(calls, 'call')} to {tool}" for tool, calls in busiest)
    return Blame(
        cause="step_limit",
        at_fault="model" if is_looping else "server" if busiest else "unknown",
        reason=f"The model had no answer after {count(len(evidence.trial.steps), 'step')}{calls}.",
        fix=None if is_looping else "Let one call do more (a filter, a larger page), or raise --max-steps.",
        tools=tuple(tool for tool, _ in busiest),
    )


def no_answer(evidence: Evidence) -> Blame | None:
    if evidence.trial.answer is not None or evidence.gave_up:
        return None
    return Blame(
        cause="no_answer",
        at_fault="model",
        reason=f"The last reply has no <response> tag: {evidence.quoted_reply}",
        fix=f"If the model asked something back, answer that in the question. {_ASK_FOR_TAGS}",
    )
