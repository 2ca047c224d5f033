"""Causes in a call that worked, but gave other data than it should have."""

import re
from collections.abc import Mapping

from mcp_qa_eval.analysis.causes.faults import for_lost_rows, for_nothing, suspects
from mcp_qa_eval.analysis.departure import Differences
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.manual import Manual
from mcp_qa_eval.analysis.messages import quoted
from mcp_qa_eval.analysis.wording import is_asked
from mcp_qa_eval.core.arguments import in_effect
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, call_text
from mcp_qa_eval.proofs.rows import Fetch
from mcp_qa_eval.proofs.templates import contrasted
from mcp_qa_eval.results.questions import AtFault


def _names(arguments: Mapping[str, object]) -> str:
    return " and ".join(f"`{name}`" for name in arguments)


def _contrast(differences: Differences) -> str:
    shown = {name: contrasted(made or "", good or "") for name, (made, good) in differences.items()}
    made, good = (
        " and ".join(
            f"`{name}` “{pair[side]}”" if pair[side] else f"no `{name}`" for name, pair in shown.items()
        )
        for side in (0, 1)
    )
    return f"{made}, where the good path has {good}"


def wrong_arguments(
    evidence: Evidence, fetch: Fetch, differences: Differences, effect: str, at_fault: AtFault | None = None
) -> Blame:
    tool = fetch.call.name
    if at_fault is None:
        differences = suspects(differences, evidence.question.prompt)
        at_fault = for_lost_rows(differences, Manual(evidence.server, tool))
    if all(made is None for made, _ in differences.values()):
        advice = f"say what it gives when {_names(differences)} is left out, and how to get the rest"
    else:
        advice = f"say exactly what {_names(differences)} selects, with an example"
    return Blame(
        cause="wrong_arguments",
        at_fault=at_fault,
        reason=f"The model called {tool} with {_contrast(differences)}. {effect}",
        fix=f"In the description of {tool}, {advice}." if at_fault == "server" else None,
        tools=(tool,),
    )


def empty_result(evidence: Evidence, fetch: Fetch, differences: Differences) -> Blame:
    """`differences` are empty where no good path is known."""
    tool, prompt = fetch.call.name, evidence.question.prompt
    manual = Manual(evidence.server, tool)
    if not any(made and good for made, good in differences.values()) and (
        skipped := guessed_id(evidence, fetch.exchanges[0])
    ):
        return skipped
    at_fault = for_nothing(
        differences or {name: (made, None) for name, made in fetch.selection.items()}, manual, prompt
    )
    if at_fault == "model" and not differences:
        at_fault = "unknown"
    sent = {name: pair for name, pair in differences.items() if pair[0] is not None}
    which = _names(sent or differences or fetch.selection) or "it"
    return Blame(
        cause="empty_result",
        at_fault=at_fault,
        reason=f"{call_text(fetch.call, 100)} found nothing (“{shorten(fetch.text, 60)}”), and the model "
        "believed it." + (f" It had {_contrast(differences)}." if differences else ""),
        fix=None
        if at_fault == "model"
        else f"In the description of {tool}, say which values {which} matches, and have an empty result say "
        "what to try next.",
        tools=(tool,),
    )


def guessed_id(evidence: Evidence, exchange: Exchange) -> Blame | None:
    """It sent a name or a guess for an id, and never called the tool that gives those."""
    call = exchange.call
    manual = Manual(evidence.server, call.name)
    for name, value in in_effect(call.arguments, None, "select").items():
        sources = manual.sources_of(name)
        is_given = re.fullmatch(r"\S*\d\S*", value) and is_asked(value, evidence.question.prompt)
        if sources and set(sources).isdisjoint(evidence.called) and not (evidence.saw(value) or is_given):
            return Blame(
                cause="tool_not_called",
                at_fault="model",
                reason=f"{quoted(exchange, 120)} "
                f"Its `{name}` comes from {sources[0]}, which the model never called.",
                fix=f"Have {call.name} answer an unknown `{name}` by saying that {sources[0]} gives it.",
                tools=(call.name, sources[0]),
            )
    return None


def page_not_fetched(fetch: Fetch) -> Blame:
    tool, last = fetch.call.name, call_text(fetch.exchanges[-1].call, 100)
    found = Blame(
        cause="page_not_fetched",
        at_fault="server",
        reason=f"{last} said that there was more ({fetch.page_left}), and the next page was never fetched."
        if fetch.page_left
        else f"The model never fetched some pages of {call_text(fetch.call, 100)}.",
        fix=f"Say in the description of {tool} that results come in pages, and how to get the next.",
        tools=(tool,),
    )
    # A model that has turned a page knows how to.
    return found.but(at_fault="model", fix=None) if fetch.has_a_later_page else found
