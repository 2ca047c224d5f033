"""The trial saw the value that leads on, and went on with another."""

from mcp_qa_eval.analysis.causes.answers import miscalculated, unknown
from mcp_qa_eval.analysis.causes.failed_calls import blame_failure
from mcp_qa_eval.analysis.causes.other_data import other_data
from mcp_qa_eval.analysis.causes.skipped import not_called
from mcp_qa_eval.analysis.departure import Leg
from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.wording import asks_to_tally, has_its_shape, is_respelt
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.proofs.rows import Fetch


def wrong_pick(leg: Leg, best: Fetch) -> Blame | None:
    """The good path takes this argument from an earlier result, so the slip was made in reading that."""
    evidence, differences = leg.evidence, leg.differences(best, "select")
    before = [fetch for fetch in evidence.fetches if fetch.position < best.position]
    for name, (made, good) in differences.items():
        if made is None or good is None or good not in leg.carried:
            continue
        # The right one, in another form or in the wrong place.
        is_the_same = is_respelt(made, good) or answer_spans(made, good) or answer_spans(good, made)
        if is_the_same or any(other == good for other, _ in differences.values()):
            continue
        source = next((fetch for fetch in reversed(before) if fetch.holding(good)), None)
        if source is None:  # The ids differ between two starts of the server.
            return unknown(evidence)
        # A name in place of an id is a mistake about the tool, not about the data.
        is_a_name = evidence.is_empty(best) and len(made) != len(good) and not has_its_shape(made, good)
        if any(fetch.holding(made) for fetch in before) and not is_a_name:
            if blind := _chose_blind(leg.steps[leg.carried[good]], good):
                return blind
            is_a_tally = len(source.holding(good)) > 1 and asks_to_tally(evidence.question.prompt)
            return miscalculated(evidence, [source]) if is_a_tally else _took(name, made, good, source)
    return None


def followed_another(leg: Leg) -> Blame | None:
    """It chose another item of the same result, and looked that up with a tool of its own."""
    evidence = leg.evidence
    if leg.path.source != "trial" or evidence.stuck or leg.calls or leg.siblings:
        return None
    for good in (value for value in leg.selection.values() if value in leg.carried):
        for source in (fetch for fetch in evidence.fetches if fetch.holding(good)):
            later = (fetch for fetch in evidence.off_path if fetch.position > source.position)
            picks = [
                (each, *pair) for each in later for pair in each.selection.items() if source.holding(pair[1])
            ]
            if picks and {row for *_, made in picks for row in source.holding(made)}.isdisjoint(
                source.holding(good)
            ):
                fetch, name, made = picks[0]
                return leg.parted_at(fetch.call, _took(name, made, good, source))
    return None


def _took(name: str, made: str, good: str, source: Fetch) -> Blame:
    return Blame(
        cause="misread",
        at_fault="model",
        reason=f"The model went on with `{name}` “{shorten(made, 60)}”, where the good path takes "
        f"“{shorten(good, 60)}” from the same data: {source.quoting(good)}",
        tools=(source.call.name,),
    )


def _chose_blind(leg: Leg, value: str) -> Blame | None:
    """It saw the value that this step gives, but not the row that says why that one is wanted."""
    if leg.needed_rows <= leg.evidence.prints or leg.saw_the_record_of(value):
        return None
    if leg.failures:
        return leg.parted_at(leg.failures[0].call, blame_failure(leg.failures[0], leg.evidence))
    if leg.best is None:
        return not_called(leg)
    differences = leg.differences(leg.best, "select")
    if not differences or (leg.path.source == "trial" and leg.holds(leg.best)):
        return None
    return leg.parted_at(leg.best.call, other_data(leg, leg.best, differences))
