"""Finds the first step of a good path whose data a failed trial needed, and did not get."""

from collections.abc import Sequence

from mcp_qa_eval.analysis.causes.answers import had_the_data, unknown
from mcp_qa_eval.analysis.causes.arguments import empty_result
from mcp_qa_eval.analysis.causes.cuts import cut_off, part_unseen
from mcp_qa_eval.analysis.causes.failed_calls import blame_failure, rejected_arguments
from mcp_qa_eval.analysis.causes.filters import other_selection
from mcp_qa_eval.analysis.causes.other_data import cut_short, same_selection, too_wide
from mcp_qa_eval.analysis.causes.picks import followed_another, wrong_pick
from mcp_qa_eval.analysis.causes.skipped import not_called
from mcp_qa_eval.analysis.departure import Leg, legs
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.messages import is_a_message
from mcp_qa_eval.analysis.wording import is_respelt
from mcp_qa_eval.core.good_path import GoodPath
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, call_text
from mcp_qa_eval.proofs.rows import Fetch, adds_up_to


def beside_path(evidence: Evidence, path: GoodPath) -> Blame:
    steps = legs(evidence, path)
    unmet = [leg for leg in steps if not leg.is_met]
    if found := _at_a_dead_end(evidence, unmet):
        return found
    for leg in steps:
        if found := too_wide(leg) if leg.is_met else _missed(leg):
            return found
    if skipped := [leg for leg in unmet if leg.good.tool not in evidence.called]:
        found = _chose_unaided(evidence, skipped) if path.has_answer else _worked_from_less(evidence, skipped)
    if found or not path.is_whole:
        return found or unknown(evidence)
    found = had_the_data(evidence, path)
    return unknown(evidence) if found.cause == "miscalculated" and _had_other_rows(evidence, unmet) else found


def _at_a_dead_end(evidence: Evidence, unmet: Sequence[Leg]) -> Blame | None:
    """It stopped at a call that failed or found nothing, whatever it did before."""
    if (last := evidence.dead_end) is None:
        return None
    skipped = (leg for leg in unmet if leg.is_needed and leg.good.tool not in evidence.called)
    if guessed := next((leg for leg in skipped if leg.guess), None):
        return not_called(guessed)
    fetch = next((each for each in evidence.fetches if last in each.exchanges), None)
    if fetch and (look_up := _look_up_for(fetch, unmet)):
        return not_called(look_up)
    own = [leg for leg in unmet if leg.good.tool == last.call.name]
    if not own:
        # A passing trial shows one way, so this one might have served too.
        is_own_way = unmet and unmet[0].path.source == "trial" and not (unmet[0].is_fed or unmet[0].tries)
        if not (is_own_way or (fetch is None and last.call.name in evidence.needed)):
            return None
        return empty_result(evidence, fetch, {}) if fetch else blame_failure(last, evidence)
    leg = next((leg for leg in own if leg.is_needed), own[0])
    if fetch is None:
        return leg.parted_at(last.call, blame_failure(last, evidence))
    best = leg.best or fetch
    went_astray = any(each.tries and each.is_needed for each in unmet if each.position < leg.position)
    return None if went_astray or best.selection == leg.selection else _with_other_arguments(leg, best)


def _look_up_for(fetch: Fetch, unmet: Sequence[Leg]) -> Leg | None:
    """For a name sent as an id. A passing model may have matched it by eye, so no argument shows that."""
    for position, leg in enumerate(unmet):
        if leg.good.tool == fetch.call.name:
            has_a_name = any(
                " " in each and leg.manual.takes_an_id(name) for name, each in fetch.selection.items()
            )
            return next((each for each in unmet[:position] if has_a_name and not each.calls), None)
    return None


def _missed(leg: Leg) -> Blame | None:
    """None if the trial could do without this step, or its own call serves as well."""
    evidence, best = leg.evidence, leg.best
    if not leg.is_needed or leg.is_spare or _found_what_leads_on(leg):
        return None
    if failure := _obstacle(leg):
        return leg.parted_at(failure.call, blame_failure(failure, evidence))
    if best is None:
        return followed_another(leg) or not_called(leg)
    if any(exchange.result.cut_characters for exchange in best.exchanges):
        return cut_off(evidence) or part_unseen(evidence)
    if best.selection != leg.selection:
        return _with_other_arguments(leg, best)
    found = cut_short(leg, best) or same_selection(leg, best)
    return found and leg.parted_at(best.call, found)


def _with_other_arguments(leg: Leg, best: Fetch) -> Blame | None:
    found = wrong_pick(leg, best) or _no_data(leg, best) or cut_short(leg, best) or other_selection(leg, best)
    return found and leg.parted_at(best.call, found)


def _found_what_leads_on(leg: Leg) -> bool:
    """Its own look-up gave the value in rows that can't be compared, or gave some of several."""
    if leg.good.has_answer or not leg.wanted:
        return False
    held = [any(fetch.holding(value) for fetch in leg.tries or leg.evidence.off_path) for value in leg.wanted]
    went_on = any(later.calls for later, _, _ in leg.feeds)
    if len(held) > 1 and not went_on:
        return any(held)
    return all(held) and not leg.shared_with(*leg.tries)


def _obstacle(leg: Leg) -> Exchange | None:
    """A call that failed, after which it made do with less."""
    evidence, best = leg.evidence, leg.best
    if best is None:
        return next(iter(leg.failures), None)
    differences = leg.differences(best, "select")
    dropped = {name for name, (made, _) in differences.items() if made is None}
    for failure in leg.failures:
        if not differences:
            is_in_the_way = bool(best.page_left) and evidence.exchanges.index(failure) > best.position
        else:
            rejected = dropped.intersection(
                rejected_arguments(failure, evidence.server), failure.call.arguments
            )
            is_in_the_way = failure.call.arguments == leg.good.arguments or bool(
                rejected and not best.page_left
            )
        if is_in_the_way:
            return failure
    return None


def _no_data(leg: Leg, best: Fetch) -> Blame | None:
    evidence = leg.evidence
    empties = [fetch for fetch in leg.tries or [best] if evidence.is_empty(fetch)]
    if not evidence.is_empty(best):
        # It had the right value in another spelling, and went on without it.
        empties = [
            each
            for each in empties
            if evidence.stuck and all(is_respelt(*pair) for pair in leg.differences(each, "select").values())
        ]
    if empties:
        # One fair search that found nothing is enough, whatever it tried next.
        found = (empty_result(evidence, each, leg.differences(each, "select")) for each in empties)
        return min(found, key=lambda each: each.at_fault != "server")
    if len(leg.rows) > 1 and not leg.shared_with(best) and is_a_message(best.exchanges[-1].result):
        said = f"{call_text(best.call, 100)} gave no data, but: {shorten(best.text, 200)}"
        return Blame(cause="unknown", reason=said, tools=(best.call.name,))
    return None


def _chose_unaided(evidence: Evidence, skipped: Sequence[Leg]) -> Blame | None:
    """It saw the answer among candidates, which the good path had looked into."""
    if not evidence.saw(evidence.given):
        return None
    looks = [leg for leg in skipped if leg.is_fed and not leg.good.gives]
    if len(looks) > 1:
        return not_called(looks[0])
    # One look may be a detour, or may be how it knew which row of a whole list to take.
    is_joined = any(each.has_answer and not each.arguments for each in skipped[0].path.waypoints)
    return unknown(evidence) if looks and is_joined else None


def _worked_from_less(evidence: Evidence, skipped: Sequence[Leg]) -> Blame | None:
    """The skipped calls may be detours, or may hold a figure that the answer rests on."""
    amounts = evidence.amounts
    if amounts and any(evidence.comes_to(amounts[0], tool) for tool in evidence.called):
        return None
    reached = max((leg.position for leg in skipped[0].steps if leg.is_met or leg.tries), default=-1)
    ends = [leg for leg in skipped if not leg.good.gives]
    is_from_less = amounts and (
        any(evidence.comes_to(amounts[1], tool) for tool in evidence.called)
        or any(fetch.holding(evidence.given) for fetch in evidence.fetches[-1:])
    )
    # A model's last calls are seldom detours.
    if ends and ends[-1].position > reached:
        return not_called(ends[-1]) if evidence.stuck or is_from_less or reached < 0 else unknown(evidence)
    return unknown(evidence) if evidence.stuck or any(leg.is_fed for leg in ends) else None


def _had_other_rows(evidence: Evidence, unmet: Sequence[Leg]) -> bool:
    """Its answer is just what its own rows come to, and they are not the good path's. Or it left a page."""
    others = (leg for leg in unmet if leg.is_needed and leg.best and leg.best.selection != leg.selection)
    lists = (each for leg in others for each in (leg.tries, leg.tries[-1:]))
    if (amounts := evidence.amounts) and any(adds_up_to(amounts[1], each) for each in lists):
        return True
    return any(fetch.page_left and fetch.call.name in evidence.needed for fetch in evidence.fetches[-1:])
