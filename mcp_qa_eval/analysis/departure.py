"""Walks a good path beside a failed trial, to find the first data that the trial did not get."""

from dataclasses import dataclass, field
from functools import cached_property

from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.manual import Manual
from mcp_qa_eval.analysis.messages import is_a_breakage
from mcp_qa_eval.analysis.wording import asks_of_all, asks_to_tally
from mcp_qa_eval.core.arguments import Role, in_effect, text_of
from mcp_qa_eval.core.good_path import GoodPath, Waypoint
from mcp_qa_eval.core.json_values import leaves
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.tools import Exchange, ToolCall, call_text
from mcp_qa_eval.proofs.rows import Fetch, Row, print_of, prints_in
from mcp_qa_eval.results.questions import Parting

_SAME_RECORD = 3
"""How many words two records must share, beside the value that is sought, to be taken for one."""
_CALL_WIDTH = 200

Differences = dict[str, tuple[str | None, str | None]]
"""Each argument's value in the trial, and on the good path. None where it was left out."""


@dataclass(frozen=True, eq=False)
class Leg:
    """One step of the good path, and what the trial did in its place."""

    evidence: Evidence
    path: GoodPath
    position: int
    steps: list["Leg"] = field(repr=False)
    """All of the path's, with this one."""

    @cached_property
    def manual(self) -> Manual:
        return Manual(self.evidence.server, self.good.tool)

    @cached_property
    def siblings(self) -> list["Leg"]:
        return [leg for leg in self.steps if leg.good.tool == self.good.tool and leg is not self]

    @cached_property
    def calls(self) -> list[Fetch]:
        """All the trial's, of this tool."""
        return self.evidence.fetches_of(self.good.tool)

    @property
    def good(self) -> Waypoint:
        return self.path.waypoints[self.position]

    @cached_property
    def carried(self) -> dict[str, int]:
        """The values that earlier steps give, each with the last step that does."""
        earlier = self.path.waypoints[: self.position]
        return {value: step for step, waypoint in enumerate(earlier) for value in waypoint.gives}

    @property
    def is_fed(self) -> bool:
        return any(value in self.carried for value in self.selection.values())

    @cached_property
    def rows(self) -> set[str]:
        return prints_in(self.good.rows)

    @cached_property
    def needed_rows(self) -> set[str]:
        keys = prints_in(self.good.keys)
        is_a_tally = self.good.items > 1 and asks_to_tally(self.evidence.question.prompt)
        return keys if keys and not is_a_tally else self.rows

    def shared_with(self, *fetches: Fetch) -> int:
        return len(self.rows.intersection(row for fetch in fetches for row in fetch.prints))

    @property
    def sought(self) -> tuple[str, ...]:
        return (*self.good.gives, *[self.evidence.searchable] * self.good.has_answer)

    @cached_property
    def selection(self) -> dict[str, str]:
        return in_effect(self.good.arguments, self.evidence.server.tool(self.good.tool), "select")

    @cached_property
    def tries(self) -> list[Fetch]:
        """The trial's calls of this tool, but for those that are another step of the path."""
        calls = self.calls
        # The tool lists, or gives one item whole. A list is no try at the item.
        if self.is_fed and any(leg.good.gives for leg in self.siblings):
            calls = [fetch for fetch in calls if fetch.selection.keys() & self.selection.keys()]
        # Both opened the same wrong record, but the trial took its answer from that.
        if self.path.source == "trial" and self.good.has_answer and len(calls) == 1:
            return calls
        return [
            fetch for fetch in calls if fetch.selection == self.selection or not self._is_another_step(fetch)
        ]

    def _is_another_step(self, fetch: Fetch) -> bool:
        has_rows = not self.evidence.is_empty(fetch)
        return any(
            fetch.selection == leg.selection or (has_rows and fetch.prints == leg.rows)
            for leg in self.siblings
        )

    @cached_property
    def best(self) -> Fetch | None:
        """The try that came closest."""

        def closeness(fetch: Fetch) -> tuple[bool, bool, int, int, int]:
            return (
                fetch.selection == self.selection,
                not self.evidence.is_empty(fetch),
                self.shared_with(fetch),
                -len(self.differences(fetch, "select")),
                fetch.position,
            )

        if (best := max(self.tries, key=closeness, default=None)) is None or self.sought:
            return best
        # After a look at the first page, it may have asked for just what it needed.
        later = (fetch for fetch in reversed(self.tries) if fetch.position > best.position)
        return next((fetch for fetch in later if fetch.selection.items() > best.selection.items()), best)

    @cached_property
    def failures(self) -> list[Exchange]:
        exchanges = self.evidence.exchanges
        return [each for each in exchanges if each.call.name == self.good.tool and not each.succeeded]

    def differences(self, fetch: Fetch, *roles: Role) -> Differences:
        tool = self.evidence.server.tool(self.good.tool)
        made, good = (in_effect(each, tool, *roles) for each in (fetch.call.arguments, self.good.arguments))
        return {
            name: (made.get(name), good.get(name)) for name in good | made if made.get(name) != good.get(name)
        }

    @cached_property
    def is_met(self) -> bool:
        """The trial got what this step gives, by whatever calls."""
        if self.needed_rows and self.needed_rows <= self.evidence.prints:
            return True
        # Its lists may differ in a line that repeats the filter.
        if len(self.rows) > self.good.items > 1 and any(
            fetch.selection != self.selection and self.shared_with(fetch) >= self.good.items < fetch.items
            for fetch in self.tries
        ):
            return True
        # Where the path compares several records, to have seen this one's name is not to have compared it.
        if self.siblings and self.calls:
            return False
        return bool(self.sought) and all(map(self._came_another_way, self.sought))

    def holds(self, fetch: Fetch) -> bool:
        """All that it listed is in this step's rows too."""
        if self.good.is_sample:  # Which is of the lowest fingerprints.
            last = max(self.rows)
            return {row for row in fetch.prints if row <= last} <= self.rows
        return fetch.prints <= self.rows or self.shared_with(fetch) >= fetch.items > 1

    @property
    def held_all(self) -> bool:
        """The trial's own calls gave all that is sought here."""
        return bool(self.sought) and all(
            any(fetch.holding(each) for fetch in self.tries) for each in self.sought
        )

    @cached_property
    def feeds(self) -> list[tuple["Leg", str, str]]:
        """Each later step that takes a value from this one, with its argument and the value."""
        return [
            (leg, name, value)
            for leg in self.steps[self.position + 1 :]
            for name, argument in leg.good.arguments.items()
            for value in map(text_of, leaves(argument))
            if leg.carried.get(value) == self.position
        ]

    @cached_property
    def is_needed(self) -> bool:
        """A look-up is not, if the trial got where it leads by another way."""
        stands = self.path.has_answer
        if self.good.has_answer:
            return True
        if self.good.may_be_needless:
            return self.good.tool in self.evidence.called and self._may_explain
        if not self.good.gives:
            # A model may open several records to find the one, and only a comparison needs them all.
            return self.path.source == "proof" or not stands or asks_of_all(self.evidence.question.prompt)
        # What is counted or added up may stand in these rows, whatever else they give.
        leads_nowhere = len(self.feeds) == 1 and self.feeds[0][0].good.may_be_needless
        is_data = self.calls and (leads_nowhere or (self.siblings and self.is_fed))
        return bool(self.wanted or (is_data and not stands))

    @property
    def _may_explain(self) -> bool:
        """What may be a detour counts only where the sure steps leave the answer open."""
        ends = (leg for leg in self.steps if leg.good.has_answer or not leg.good.gives)
        if unmet := [leg for leg in ends if not (leg.is_met or leg.good.may_be_needless)]:
            # Where the answer is looked up in a whole list, no argument shows what led to it.
            return self.path.has_answer and bool(self.tries) and not any(leg.selection for leg in unmet)
        return not self.path.has_answer or bool(self.failures or self.tries)

    @cached_property
    def wanted(self) -> list[str]:
        """What it gives that the trial needed, and never used."""
        sent = [
            text_of(value)
            for each in self.evidence.exchanges
            if not each.result.refused
            for value in each.call.arguments.values()
        ]
        fed = (value for leg, name, value in self.feeds if leg.waits_for(name))
        return [value for value in fed if not any(answer_spans(value, each) for each in sent)]

    def waits_for(self, name: str) -> bool:
        """The trial would have had to know this argument's value."""
        if not self.is_needed:
            return False
        if self.is_met:  # But to have seen the answer in a longer list is not to have found it.
            holders = (
                fetch for fetch in self.evidence.fetches for each in self.sought if fetch.holding(each)
            )
            return bool(self.sought and not self.siblings) and all(
                fetch.items > max(self.good.items, 1) for fetch in holders
            )
        # Without the argument, its own call should have given these rows too, and more.
        own = [each.call for each in self.evidence.exchanges if each.call.name == self.good.tool]
        if not own or any(name in call.arguments for call in own):
            return True
        if self.failures or self.evidence.stuck or any(fetch.page_left for fetch in self.calls):
            return False
        if self.sought:
            return self.good.has_answer or not self.held_all
        return bool(self.best and self.best.selection.items() - self.selection.items())

    @cached_property
    def guess(self) -> tuple[Exchange, str] | None:
        """A call that came to nothing, with the argument for which this step gives a value."""
        for later, name, _ in self.feeds:
            calls = (each for each in self.evidence.exchanges if each.call.name == later.good.tool)
            for each in filter(self.evidence.came_to_nothing, calls):
                # A passing trial shows only one way, so there the server must have asked for an id.
                was_asked = later.manual.takes_an_id(name) or not (
                    each.succeeded or is_a_breakage(each.result)
                )
                if name in each.call.arguments and (was_asked or self.path.source != "trial"):
                    return each, name
        return None

    def _came_another_way(self, value: str) -> bool:
        """The value stands in another tool's result, in the same record and not by chance."""
        if self.saw_the_record_of(value):
            return True
        # Or it stands beside what the good call asks for: the same name, or the same id.
        for fetch, row in self._elsewhere(value):
            beside = " ".join([row.text, *fetch.selection.values()]) if value in self.good.gives else row.text
            if self.selection and all(answer_spans(each, beside) for each in self.selection.values()):
                return True
        return False

    def saw_the_record_of(self, value: str) -> bool:
        context = prints_in(self.good.context)
        records = (fetch.record_of(row) for fetch, row in self._elsewhere(value))
        shared = (len(context.intersection(map(print_of, record))) for record in records)
        return any(words >= _SAME_RECORD or words == len(context) > 1 for words in shared)

    def _elsewhere(self, value: str) -> list[tuple[Fetch, Row]]:
        others = (fetch for fetch in self.evidence.fetches if fetch.call.name != self.good.tool)
        return [(fetch, row) for fetch in others for row in fetch.holding(value)]

    @cached_property
    def adds_to(self) -> "Leg | None":
        """The step whose list this one completes, by asking for a kind that a default leaves out."""
        for other in self.siblings:
            own = self.selection.items() - other.selection.items()
            is_wider = other.good.items and other.selection.items() < self.selection.items()
            is_beside = other.best and other.selection.keys() <= self.selection.keys()
            if own and (is_wider or is_beside) and not any(value in self.carried for _, value in own):
                return other
        return None

    @property
    def is_spare(self) -> bool:
        """It completes a list to be safe, and added nothing that the answer rests on."""
        if self.adds_to is None or self.sought or self.tries:
            return False
        # An empty result has one row at most, which says so.
        return bool(self.adds_to.sought) if self.good.items else len(self.rows) <= 1

    def parted_at(self, made: ToolCall | None, found: Blame) -> Blame:
        """Unless it names an earlier step already."""
        return found.but(parting=found.parting or self.parting(made))

    def parting(self, made: ToolCall | None) -> Parting:
        good = ToolCall(name=self.good.tool, arguments=self.good.arguments)
        shown = call_text(made, _CALL_WIDTH) if made else None
        return Parting(self.path.source, self.position + 1, shown, call_text(good, _CALL_WIDTH))


def legs(evidence: Evidence, path: GoodPath) -> list[Leg]:
    steps: list[Leg] = []
    steps += (Leg(evidence, path, position, steps) for position in range(len(path.waypoints)))
    return steps
