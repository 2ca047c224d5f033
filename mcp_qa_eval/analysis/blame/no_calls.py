"""Causes of a trial that finished without one call. All else that it got wrong follows from that."""

import re

from mcp_qa_eval.analysis.blame.evidence import Blame, Evidence
from mcp_qa_eval.core.text import shorten

_FEEDBACK = re.compile(r"<feedback>.*?(?:</feedback>|\Z)", re.IGNORECASE | re.DOTALL)
_SPELT_AS_CODE = re.compile(r"[_./-]|[a-z][A-Z]")


def called_nothing(evidence: Evidence) -> Blame | None:
    trial = evidence.trial
    if evidence.exchanges or trial.ending != "finished":
        return None
    if trial.answer is None and trial.reply.rstrip().endswith("?"):
        return Blame(
            cause="no_answer",
            reason=f"The model called no tool, and asked something back: {evidence.last_words}",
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
    """It read the descriptions and picked a tool, so no tool takes the blame."""
    if evidence.exchanges or not (named := _tools_named(evidence)):
        return None
    return Blame(
        cause="no_tool_use",
        reason=f"The model wrote about {shorten(', '.join(named))}, but never made a call: "
        f"{evidence.last_words}",
        fix="Check that this model and its API support tool calls, or try a stronger model.",
    )


def _tools_named(evidence: Evidence) -> list[str]:
    """Outside its feedback, where a model may well say why it passed a tool over."""
    reply = _FEEDBACK.sub("", evidence.trial.reply)

    def is_named(name: str) -> bool:
        # A name such as `search` is also a word, and counts only in quotes or as a call.
        after = r"(?![\w-])" if _SPELT_AS_CODE.search(name) else r"[`\"(]"
        return re.search(rf"(?<![\w-]){re.escape(name)}{after}", reply) is not None

    return [tool.name for tool in evidence.server.tools if is_named(tool.name)]
