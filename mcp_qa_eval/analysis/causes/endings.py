"""Causes that show in how a trial ended: its last reply, or the limit that it met."""

import re
from collections import Counter

from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import call_text

ASK_FOR_TAGS = (
    "A --system-prompt of your own must ask for <response> tags. The default does, so with that, "
    "try a stronger model."
)
_SAY_WHAT_THEY_HOLD = (
    "Say in the tools' descriptions, or the server's instructions, what they hold and can do."
)
_FEEDBACK = re.compile(r"<(feedback|doubt)>.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)


def called_nothing(evidence: Evidence) -> Blame | None:
    trial = evidence.trial
    if evidence.exchanges or trial.ending != "finished":
        return None
    if trial.answer is None and trial.reply.rstrip().endswith("?"):
        if evidence.path:
            return Blame(
                cause="no_tool_use",
                at_fault="model",
                reason=f"The model asked something back, though the tools suffice: {evidence.quoted_reply}",
                fix=_SAY_WHAT_THEY_HOLD,
                tools=evidence.needed[:1],
            )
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
        fix=_SAY_WHAT_THEY_HOLD,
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
        fix=f"If the model asked something back, answer that in the question. {ASK_FOR_TAGS}",
    )
