"""Why the right tool gave a trial other data than it gave the good path. None where that did no harm."""

from mcp_qa_eval.analysis.causes.answers import unknown
from mcp_qa_eval.analysis.causes.arguments import page_not_fetched, wrong_arguments
from mcp_qa_eval.analysis.causes.cuts import shortened
from mcp_qa_eval.analysis.departure import Differences, Leg
from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.wording import SWITCHES, asks_to_tally, is_a_condition
from mcp_qa_eval.core.text import count
from mcp_qa_eval.proofs.rows import Fetch, adds_up_to
from mcp_qa_eval.results.questions import AtFault


def cut_short(leg: Leg, best: Fetch) -> Blame | None:
    """The good path asked the same, but for the whole text, or for one part of it."""
    longer, chosen = leg.differences(best, "format"), leg.differences(best, "select")
    if any(made for made, _ in chosen.values()) and not (
        longer and leg.shared_with(best) < best.items <= leg.good.items
    ):
        return None
    is_a_part = chosen and (leg.good.items < 2 or "truncated" in best.text[-200:])
    return shortened(best, longer or chosen, leg.manual) if longer or is_a_part else None


def same_selection(leg: Leg, best: Fetch) -> Blame | None:
    has_less = best.items < leg.good.items
    placed, form = leg.differences(best, "order", "page"), leg.differences(best, "format")
    window = {name: pair for name, pair in placed.items() if not {None, "0", "1"}.issuperset(pair)}
    own = {name: pair for name, pair in leg.differences(best, "order", "size").items() if pair[0]}
    if own and best.items == 1:  # It trusted the order, and asked for the first item alone.
        return other_data(leg, best, own, "unknown")
    if best.page_left and (has_less or window):
        return _unfetched(leg, best)
    if has_less and not window and leg.manual.has_pages:
        return _unfetched(leg, best)
    if (leg.held_all if leg.sought else form and leg.good.items > 1) and not window:
        return None
    limit = leg.differences(best, "size") if has_less else {}
    if differences := limit or (window if has_less or leg.sought else {}) or form:
        return other_data(leg, best, differences, "unknown" if limit else None)
    # The same call gave other data: ids differ between two starts, or the data is live.
    return unknown(leg.evidence) if has_less or leg.good.has_answer else None


def _unfetched(leg: Leg, best: Fetch) -> Blame:
    parting = leg.parting(best.call)
    if best.items < leg.good.items:
        parting = parting._replace(
            made=f"{parting.made}: {count(best.items, 'item')}",
            good=f"{parting.good}: {leg.good.items:,} items",
        )
    return page_not_fetched(best).but(parting=parting)


def other_data(leg: Leg, fetch: Fetch, differences: Differences, at_fault: AtFault | None = None) -> Blame:
    # It had the id of what the question names, and asked about everything.
    is_ignored = all(made is None and good in leg.carried for made, good in differences.values())
    if is_ignored and not leg.holds(fetch):
        at_fault = "model"
    has_other_items = fetch.items and leg.good.items and fetch.items != leg.good.items
    gave = f"{count(fetch.items, 'item')}, not {leg.good.items:,}" if has_other_items else "other data"
    return wrong_arguments(leg.evidence, fetch, differences, f"That gave {gave}.", at_fault)


def too_wide(leg: Leg) -> Blame | None:
    """A wider call is harmless, unless the answer came from what it added."""
    best = leg.best
    if best is None or leg.good.is_sample or leg.siblings:
        return None
    differences = leg.differences(best, "select")
    lifted = {name: pair for name, pair in differences.items() if pair[0] in (None, *SWITCHES)} or differences
    is_wider = lifted and best.items > leg.shared_with(best) >= max(leg.good.items, 1)
    if not (is_wider and _used_the_rest(leg, best, lifted)):
        return None
    found = other_data(leg, best, lifted, "model")
    return leg.parted_at(best.call, found.but(reason=f"{found.reason} The answer came from those."))


def _used_the_rest(leg: Leg, best: Fetch, lifted: Differences) -> bool:
    prompt, amounts = leg.evidence.question.prompt, leg.evidence.amounts
    if all(made in SWITCHES and not good for made, good in lifted.values()):  # It asked for more.
        if amounts:
            return amounts[1] > amounts[0] and not leg.path.has_answer
        looked_one_up = any(later.best and later.best.selection for later, _, _ in leg.feeds)
        return asks_to_tally(prompt) and leg.is_needed and not looked_one_up
    is_asked_for = any(
        good in SWITCHES or good in leg.carried or is_a_condition(good, prompt) for _, good in lifted.values()
    )
    return bool(is_asked_for and amounts and not leg.sought and adds_up_to(amounts[1], [best]))
