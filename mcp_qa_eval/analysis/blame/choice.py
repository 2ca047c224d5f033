"""Causes for an intent that failed."""

from mcp_qa_eval.analysis.blame.evidence import Blame, Evidence
from mcp_qa_eval.analysis.blame.no_calls import only_wrote_about_tools
from mcp_qa_eval.analysis.blame.obstacles import failed_call
from mcp_qa_eval.checks.intent import NO_TOOL, SKILL_PREFIX, Choice, describe_choice, read_choice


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
            tools=_tools(choice.chosen),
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
        tools=_tools(expected, chosen),
    )


def _tools(*options: str) -> tuple[str, ...]:
    return tuple(option for option in options if option != NO_TOOL and not option.startswith(SKILL_PREFIX))
