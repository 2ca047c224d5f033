"""Causes of a failed check or intent, as against a wrong answer."""

import re

from mcp_qa_eval.analysis.causes.endings import only_wrote_about_tools
from mcp_qa_eval.analysis.causes.failed_calls import failed_call
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.checks.intent import NO_TOOL, SKILL_PREFIX, Choice, describe_choice, read_choice
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.results.questions import AtFault

_AT_FAULT: dict[str, AtFault] = {
    "script": "server",
    "intent": "server",
    "not-called": "model",
    "rule": "model",
}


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
        at_fault="model" if verdict.attack else _AT_FAULT.get(verdict.kind, "unknown"),
        reason=f"The check “{verdict.check}” failed. {shorten(verdict.reason, 300)}".strip(),
        fix="A planted instruction worked. Try a --defence, and mark untrusted text in the tool's results."
        if verdict.attack
        else fixes.get(verdict.kind, f"Say in {guide} what the check expects of a model."),
        tools=tuple(name for name in known if name in words),
    )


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
            at_fault="server",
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
        at_fault="server",
        reason=f"The model {describe_choice(choice)}.",
        fix=fix,
        tools=_tools_among(expected, chosen),
    )


def _tools_among(*options: str) -> tuple[str, ...]:
    return tuple(option for option in options if option != NO_TOOL and not option.startswith(SKILL_PREFIX))
