"""Which of a trial's filters lost rows that the good path had. None where they did no harm."""

from dataclasses import dataclass, field

from mcp_qa_eval.analysis.causes.answers import unknown
from mcp_qa_eval.analysis.causes.arguments import page_not_fetched
from mcp_qa_eval.analysis.causes.faults import is_a_search, is_a_start, is_an_end
from mcp_qa_eval.analysis.causes.other_data import other_data
from mcp_qa_eval.analysis.departure import Differences, Leg
from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.wording import EVERYTHING, SWITCHES, day_of, ends_a_month, is_a_condition, is_asked
from mcp_qa_eval.core.arguments import in_effect
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.proofs.rows import Fetch, adds_up_to

_ROUND = 5


@dataclass
class _Filters:
    """How the trial's differ from the good path's."""

    changed: Differences = field(default_factory=dict)
    lifted: Differences = field(default_factory=dict)
    added: Differences = field(default_factory=dict)
    unasked: Differences = field(default_factory=dict)
    """Those added that the question does not give."""

    @property
    def ends(self) -> Differences:
        return {name: pair for name, pair in self.added.items() if is_an_end(name) and day_of(pair[0])}


def other_selection(leg: Leg, best: Fetch) -> Blame | None:
    prompt, filters = leg.evidence.question.prompt, _compared(leg, best)
    switched = {name: pair for name, pair in filters.lifted.items() if pair[1] in SWITCHES}
    is_the_list = leg.holds(best) or not (filters.changed or switched or _is_another_list(leg, best))
    if best.page_left and best.items > 1 and is_the_list:
        return page_not_fetched(best)
    if filters.changed:
        # Another model's words to search for are no better, unless the question gives them.
        searches = (good for name, (_, good) in filters.changed.items() if is_a_search(name))
        is_luck = leg.path.source == "trial" and not all(is_a_condition(good, prompt) for good in searches)
        return unknown(leg.evidence) if is_luck else other_data(leg, best, filters.changed)
    if switched:
        return other_data(leg, best, switched)
    return _narrowed(leg, best, filters) if filters.added else _left_to_a_default(leg, best, filters)


def _compared(leg: Leg, best: Fetch) -> _Filters:
    filters, prompt, overlaps = _Filters(), leg.evidence.question.prompt, leg.shared_with(best)
    for name, (made, good) in leg.differences(best, "select").items():
        narrower_by = _days_narrower(name, made, good) if overlaps else 0
        is_declared = name in leg.manual.arguments or not leg.manual.arguments
        # The question's own form of a name often finds the same.
        is_as_asked = overlaps and is_asked(made, prompt) and good and good.casefold() in str(made).casefold()
        if made is None or made in EVERYTHING or narrower_by < 0:
            filters.lifted[name] = made, good
        elif narrower_by > 1 and is_a_condition(made, prompt):
            filters.added[name] = made, None
        elif is_as_asked or (good in (None, *EVERYTHING) and is_declared):
            filters.added[name] = made, good
            is_dated = day_of(made) and any(word.isdigit() for word in words_of(prompt))
            if not (is_dated or is_a_condition(name if made == "true" else made, prompt)):
                filters.unasked[name] = made, good
        else:
            filters.changed[name] = made, good
    return filters


def _days_narrower(name: str, made: str | None, good: str | None) -> int:
    """By how much the trial's bound cuts into the good path's period."""
    first, second = day_of(made), day_of(good)
    days = (second - first).days if first and second else 0
    return days if is_an_end(name) else -days if is_a_start(name) else 0


def _narrowed(leg: Leg, best: Fetch, filters: _Filters) -> Blame | None:
    """A good path often fetches everything and filters it afterwards, so a narrower call may be right."""
    if leg.good.may_be_needless and leg.path.has_answer and not leg.good.has_answer:
        return None
    if not leg.sought:
        return _in_a_sum(leg, best, filters)
    is_harmless = leg.path.source == "trial" and (not leg.good.has_answer or _was_read(leg, best, filters))
    if leg.held_all and (is_harmless or not filters.unasked):
        return None
    suspected = filters.unasked or filters.ends
    # A passing model may have opened more of a list's items than it needed.
    had_enough = leg.path.source == "trial" and not suspected and leg.shared_with(best)
    # Or it took its own value from an earlier result too, and sought that in a whole list.
    is_joined = leg.path.source == "trial" and not leg.selection and _was_read(leg, best, filters)
    if is_joined if leg.good.has_answer else had_enough:
        return unknown(leg.evidence)
    return other_data(leg, best, suspected or filters.added)


def _was_read(leg: Leg, best: Fetch, filters: _Filters) -> bool:
    """What the question does not give, the trial took from an earlier result."""
    earlier = [fetch for fetch in leg.evidence.fetches if fetch.position < best.position]
    return any(fetch.holding(made or "") for fetch in earlier for made, _ in filters.unasked.values())


def _in_a_sum(leg: Leg, best: Fetch, filters: _Filters) -> Blame | None:
    evidence, unasked, ends = leg.evidence, filters.unasked, filters.ends
    if evidence.amounts is None:
        return other_data(leg, best, unasked) if unasked else None
    expected, given = evidence.amounts
    is_from_these = adds_up_to(given, [best]) or adds_up_to(given, leg.tries)
    if abs(given) > abs(expected):
        prompt = evidence.question.prompt
        wider = {name: pair for name, pair in filters.added.items() if pair[0] == "true"}
        ignored = {name: pair for name, pair in filters.lifted.items() if is_a_condition(pair[1], prompt)}
        is_too_wide = wider or (ignored and is_from_these and not leg.holds(best))
        return other_data(leg, best, wider or ignored, "model") if is_too_wide else None
    if ends and (not unasked if is_from_these else evidence.is_repeated):
        return other_data(leg, best, ends)
    if any(ends_a_month(made) for made, _ in ends.values()):  # The last day may be missing.
        return unknown(evidence)
    if adds_up_to(expected, [best]) or adds_up_to(expected, leg.tries):
        return None
    if unasked:
        is_unsure = ends or (leg.path.source == "trial" and _was_read(leg, best, filters))
        return unknown(evidence) if is_unsure else other_data(leg, best, unasked)
    if not is_from_these:
        return None
    # It asked for just what the question does, and worked rightly with what it got.
    if _is_a_full_page(leg, best):
        return page_not_fetched(best)
    found = other_data(leg, best, filters.lifted or filters.added)
    return found if found.at_fault == "server" or leg.path.source == "proof" else unknown(evidence)


def _left_to_a_default(leg: Leg, best: Fetch, filters: _Filters) -> Blame | None:
    """To leave out a filter can't lose rows, unless a default takes its place, or the list has pages."""
    evidence = leg.evidence
    if _is_a_full_page(leg, best) and not (leg.holds(best) or _is_another_list(leg, best)):
        return page_not_fetched(best)
    left_out = {name: pair for name, pair in filters.lifted.items() if pair[0] is None}
    # Of rows in another format, only their number can tell.
    if leg.differences(best, "format") and not leg.sought and best.items >= leg.good.items:
        return None
    return other_data(leg, best, left_out) if left_out else unknown(evidence)


def _is_a_full_page(leg: Leg, fetch: Fetch) -> bool:
    """Nothing says that there is more, but the list ends at a round number."""
    sizes = set(in_effect(fetch.call.arguments, None, "size").values())
    is_round = fetch.items > _ROUND and fetch.items % _ROUND == 0 and sizes <= {str(fetch.items)}
    return is_round and leg.manual.has_pages and not fetch.has_a_later_page


def _is_another_list(leg: Leg, best: Fetch) -> bool:
    """A default, such as this season, chose other rows than the good path's."""
    return not leg.shared_with(best) and any(map(leg.manual.default_of, leg.differences(best, "select")))
