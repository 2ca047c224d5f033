"""Causes that show when a failed trial is set beside a good path."""

from collections.abc import Sequence

from mcp_qa_eval.analysis.causes.answers import had_the_data, unknown
from mcp_qa_eval.analysis.causes.arguments import (
    EVERYTHING,
    Differences,
    empty_result,
    has_same_words,
    is_asked,
    page_not_fetched,
    wrong_arguments,
)
from mcp_qa_eval.analysis.causes.cuts import cut_off, part_unseen, shortened
from mcp_qa_eval.analysis.causes.failed_calls import blame_failure, rejected_arguments
from mcp_qa_eval.analysis.causes.skipped import not_called
from mcp_qa_eval.analysis.departure import Leg, legs
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.messages import is_a_message
from mcp_qa_eval.core.arguments import role_of
from mcp_qa_eval.core.good_path import GoodPath
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.text import count, shorten, words_of
from mcp_qa_eval.core.tools import call_text
from mcp_qa_eval.proofs.pages import says_more
from mcp_qa_eval.proofs.rows import Fetch, adds_up_to, print_of


def beside_path(evidence: Evidence, path: GoodPath) -> Blame:
    steps = legs(evidence, path)
    is_sure = path.is_whole
    for position, leg in enumerate(steps):
        if leg.is_met:
            found = _too_wide(leg, steps[position + 1 :])
        elif (
            leg.good.may_be_needless
            and not leg.tries
            and any(each.good.may_be_needless and each.tries for each in steps)
        ):
            found, is_sure = None, False
        else:
            found = _missed(leg)
        if found:
            return found
    return had_the_data(evidence, path) if is_sure else unknown(evidence)


def _missed(leg: Leg) -> Blame | None:
    """None if the trial's call serves as well as the good path's."""
    evidence, best = leg.evidence, leg.best
    if best is None:
        if leg.failures:
            return leg.parted_at(leg.failures[0].call, blame_failure(leg.failures[0], evidence))
        return not_called(leg)
    if any(exchange.result.cut_characters for exchange in best.exchanges):
        return cut_off(evidence) or part_unseen(evidence)
    if best.selection == leg.selection:
        return _same_selection(leg, best)
    differences = leg.differences(best, "select")
    for failure in leg.failures:
        # It went on without the argument that it could not get right.
        rejected = set(rejected_arguments(failure, evidence.server)) & failure.call.arguments.keys()
        is_the_good_call = failure.call.arguments == leg.good.arguments
        if is_the_good_call or any(differences.get(name, ("", ""))[0] is None for name in rejected):
            return leg.parted_at(failure.call, blame_failure(failure, evidence))
    found = _wrong_pick(leg, best) or _no_data(leg, best) or _other_selection(leg, best)
    return found and leg.parted_at(best.call, found)


def _same_selection(leg: Leg, best: Fetch) -> Blame | None:
    evidence = leg.evidence
    later = [each for each in leg.failures if evidence.exchanges.index(each) > best.position]
    if later and best.page_left:
        return leg.parted_at(later[0].call, blame_failure(later[0], evidence))
    has_less = best.items < leg.good.items
    window = leg.differences(best, "order", "page")
    if best.page_left and (has_less or window):
        return _unfetched(leg, best)
    is_lacking = not all(map(best.holding, leg.sought)) if leg.sought else has_less
    has_pages = any(role_of(name) == "page" for name in evidence.server.arguments_of(leg.good.tool))
    if has_less and has_pages and not is_lacking:  # What is sought stands on its pages too, in another row.
        return _unfetched(leg, best)
    if not is_lacking and not (window and leg.sought and not leg.differences(best, "format")):
        return None
    if (longer := leg.differences(best, "format")) and (cut := shortened(best, longer)):
        return leg.parted_at(best.call, cut)
    is_paged = any(says_more(exchange.result.text) for exchange in best.exchanges)
    if has_less and is_paged:
        return _unfetched(leg, best)
    form = (has_less and leg.differences(best, "size")) or leg.differences(best, "order", "format", "page")
    if form:
        return leg.parted_at(best.call, _other_data(leg, best, form))
    if has_less and has_pages:
        return _unfetched(leg, best)
    # The same call gave other data: ids differ between two starts, or the data is live.
    return unknown(evidence) if has_less or leg.good.has_answer else None


def _unfetched(leg: Leg, best: Fetch) -> Blame:
    parting = leg.parting(best.call)
    if best.items < leg.good.items:
        parting = parting._replace(
            made=f"{parting.made}: {count(best.items, 'item')}",
            good=f"{parting.good}: {leg.good.items:,} items",
        )
    return page_not_fetched(best).but(parting=parting)


def _wrong_pick(leg: Leg, best: Fetch) -> Blame | None:
    """The good path takes this argument from an earlier result, so the slip was made in reading that."""
    evidence, carried = leg.evidence, leg.carried
    before = [fetch for fetch in evidence.fetches if fetch.position < best.position]
    for name, (made, good) in leg.differences(best, "select").items():
        if made is None or good is None or good not in carried:
            continue
        if has_same_words(made, good) or answer_spans(made, good):  # The right one, in another form.
            continue
        source = next((fetch for fetch in reversed(before) if fetch.holding(good)), None)
        if source is None:  # The ids differ between two starts of the server.
            return unknown(evidence)
        # A name in place of the same record's id is a mistake about the tool, not about the data.
        is_a_name = (
            evidence.is_empty(best)
            and len(made) != len(good)
            and any(answer_spans(made, row.text) for row in source.holding(good))
        )
        if any(fetch.holding(made) for fetch in before) and not is_a_name:
            return _chose_blind(Leg(evidence, leg.path, carried[good]), good) or Blame(
                cause="misread",
                at_fault="model",
                reason=f"The model went on with `{name}` “{shorten(made, 60)}”, where the good path takes "
                f"“{shorten(good, 60)}” from the same data: {source.quoting(good)}",
                tools=(source.call.name,),
            )
    return None


def _chose_blind(leg: Leg, value: str) -> Blame | None:
    """It saw the value that this step gives, but not the row that says why that one is wanted."""
    if leg.needed_rows <= leg.evidence.prints or leg.saw_the_record_of(value):
        return None
    if leg.best is None:
        return not_called(leg).but(at_fault="model")
    differences = leg.differences(leg.best, "select")
    return leg.parted_at(leg.best.call, _other_data(leg, leg.best, differences)) if differences else None


def _no_data(leg: Leg, best: Fetch) -> Blame | None:
    evidence = leg.evidence
    empties = [fetch for fetch in (best, *leg.tries) if evidence.is_empty(fetch)]
    # It had the right value in another spelling, and went on without it.
    spelt = [
        fetch
        for fetch in empties
        if all(
            has_same_words(made or "", good or "") for made, good in leg.differences(fetch, "select").values()
        )
    ]
    if believed := empties if evidence.is_empty(best) else spelt * evidence.stuck:
        found = (empty_result(evidence, each, leg.differences(each, "select")) for each in believed)
        # One fair search that found nothing is enough, whatever it tried next.
        return min(found, key=lambda each: each.at_fault != "server")
    if len(leg.rows) > 1 and not best.prints & leg.rows and is_a_message(best.exchanges[-1].result):
        said = f"{call_text(best.call, 100)} gave no data, but: {shorten(best.text, 200)}"
        return Blame(cause="unknown", reason=said, tools=(best.call.name,))
    return None


def _other_selection(leg: Leg, best: Fetch) -> Blame | None:
    evidence, differences = leg.evidence, leg.differences(best, "select")
    if best.page_left and (
        (_only_lifts(differences) and not _is_another_list(leg, best)) or _is_part(leg, best)
    ):
        return page_not_fetched(best)
    # A call that only lifts a filter must give some of the same rows, unless they are written otherwise.
    is_like = leg.differences(best, "format") or (
        _only_lifts(differences) and best.items >= leg.good.items > 0
    )
    if is_like and not best.prints & leg.rows:
        return _in_another_format(leg, best, differences)
    found = _other_data(leg, best, differences)
    chosen = [made for made, _ in differences.values() if made is not None]
    if not (chosen and _is_part(leg, best)):
        return found
    # A proof often fetches everything and filters it afterwards, so a narrower call may well be right.
    if leg.sought:
        return None if all(any(each.holding(value) for each in leg.tries) for value in leg.sought) else found
    empty = next((each for each in leg.tries if evidence.is_empty(each)), None)
    if evidence.amounts:
        expected, given = evidence.amounts
        if given > expected or adds_up_to(expected, [best]):
            return None
        if adds_up_to(given, [best]) or adds_up_to(given, leg.tries):
            return empty_result(evidence, empty, leg.differences(empty, "select")) if empty else found
    if any(made and good and good not in EVERYTHING for made, good in differences.values()):
        return found  # The good path has this condition too, with another value.
    prompt = evidence.question.prompt
    if not any(is_asked(word, prompt) for value in chosen for word in words_of(value)):
        return found
    return None if all(is_asked(value, prompt) for value in chosen) else unknown(evidence)


def _in_another_format(leg: Leg, best: Fetch, differences: Differences) -> Blame | None:
    """Its rows can't be compared, so only their number and the values that are sought can tell."""
    if leg.sought and all(map(best.holding, leg.sought)):
        return None
    declared = leg.evidence.server.arguments_of(leg.good.tool)
    has_a_default = any(declared.get(name, {}).get("default") for name in differences)
    if leg.sought and not leg.differences(best, "format") and (has_a_default or leg.good.has_answer):
        return _other_data(leg, best, differences)
    if len(leg.tries) == 1 and _only_lifts(differences) and best.items != leg.good.items:
        is_counted = leg.evidence.amounts and adds_up_to(leg.evidence.amounts[1], [best])
        if best.items < leg.good.items or is_counted:
            return _other_data(leg, best, differences)
    return unknown(leg.evidence)


def _is_another_list(leg: Leg, best: Fetch) -> bool:
    """A default, such as this season, chose other rows than the good path's."""
    declared = leg.evidence.server.arguments_of(leg.good.tool)
    defaults = (declared.get(name, {}).get("default") for name in leg.differences(best, "select"))
    return not best.prints & leg.rows and any(each and each not in EVERYTHING for each in defaults)


def _only_lifts(differences: Differences) -> bool:
    return all(made is None or made in EVERYTHING for made, _ in differences.values())


def _is_part(leg: Leg, fetch: Fetch) -> bool:
    """All that it listed is on the good path too."""
    if leg.good.is_sample:  # Which is of the lowest fingerprints.
        last = max(leg.rows)
        return {row for row in fetch.prints if row <= last} <= leg.rows
    return fetch.prints <= leg.rows


def _other_data(leg: Leg, fetch: Fetch, differences: Differences) -> Blame:
    effect = _effect(leg, fetch)
    left_out = {name: pair for name, pair in differences.items() if pair[0] is None}
    # To leave out a filter can't lose rows, unless a default takes its place.
    if left_out == differences and 0 < fetch.items < leg.good.items and _is_part(leg, fetch):
        return wrong_arguments(leg.evidence, fetch, differences, effect, "server")
    if left_out and all(good in leg.carried for _, good in differences.values()):
        return wrong_arguments(leg.evidence, fetch, differences, effect, "model")
    return wrong_arguments(leg.evidence, fetch, differences, effect)


def _effect(leg: Leg, fetch: Fetch) -> str:
    if fetch.items and leg.good.items and fetch.items != leg.good.items:
        return f"That gave {count(fetch.items, 'item')}, not {leg.good.items:,}."
    return "That gave other data."


def _too_wide(leg: Leg, later: Sequence[Leg]) -> Blame | None:
    """A wider call is harmless, unless the answer came from what it added."""
    evidence, best = leg.evidence, leg.best
    if best is None or leg.good.is_sample or best.items <= leg.good.items or not leg.rows <= best.prints:
        return None
    if not (differences := leg.differences(best, "select")):
        return None
    followed = [each.best for each in later if not each.is_met and each.best]
    picked = [evidence.given] * leg.good.has_answer
    picked += (made for fetch in followed for made in fetch.selection.values())
    held = [[print_of(row.text) for row in best.holding(value)] for value in picked if value]
    # Reading a whole list in place of a search is sound. Leaving out a state or a kind is not.
    is_a_kind = leg.good.items > 1 and all(len(words_of(good or "")) < 2 for _, good in differences.values())
    is_from_the_rest = (
        is_a_kind and _only_lifts(differences) and any(rows and leg.rows.isdisjoint(rows) for rows in held)
    )
    is_over_all = not leg.sought and evidence.amounts and adds_up_to(evidence.amounts[1], [best])
    if not (is_from_the_rest or is_over_all):
        return None
    effect = f"{_effect(leg, best)} The answer came from those."
    return leg.parted_at(best.call, wrong_arguments(evidence, best, differences, effect))
