"""Walks a good path beside a failed trial, to find the first data that the trial did not get."""

from dataclasses import dataclass
from functools import cached_property

from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.core.arguments import Role, in_effect
from mcp_qa_eval.core.good_path import GoodPath, Waypoint
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.tools import Exchange, ToolCall, call_text
from mcp_qa_eval.proofs.rows import Fetch, Row, print_of, prints_in
from mcp_qa_eval.results.questions import Parting

_SAME_RECORD = 3
"""How many words two records must share, beside the value that is sought, to be taken for one."""
_CALL_WIDTH = 200


@dataclass(frozen=True)
class Leg:
    """One step of the good path, and what the trial did in its place."""

    evidence: Evidence
    path: GoodPath
    position: int

    @property
    def good(self) -> Waypoint:
        return self.path.waypoints[self.position]

    @cached_property
    def carried(self) -> dict[str, int]:
        """The values that earlier steps give, each with the last step that does."""
        earlier = self.path.waypoints[: self.position]
        return {value: step for step, waypoint in enumerate(earlier) for value in waypoint.gives}

    @cached_property
    def rows(self) -> set[str]:
        return prints_in(self.good.rows)

    @cached_property
    def needed_rows(self) -> set[str]:
        return prints_in(self.good.keys) or self.rows

    @property
    def sought(self) -> tuple[str, ...]:
        return (*self.good.gives, *[self.evidence.searchable] * self.good.has_answer)

    def _selection(self, waypoint: Waypoint) -> dict[str, str]:
        return in_effect(waypoint.arguments, self.evidence.server.tool(waypoint.tool), "select")

    @cached_property
    def selection(self) -> dict[str, str]:
        return self._selection(self.good)

    @cached_property
    def tries(self) -> list[Fetch]:
        """The trial's calls of this tool, but for those that are another step of the path."""
        others = [each for each in self.path.waypoints if each.tool == self.good.tool and each != self.good]

        def is_another_step(fetch: Fetch) -> bool:
            return any(
                fetch.selection == self._selection(each)
                or (each.rows and fetch.prints == prints_in(each.rows))
                for each in others
            )

        calls = (fetch for fetch in self.evidence.fetches if fetch.call.name == self.good.tool)
        return [fetch for fetch in calls if fetch.selection == self.selection or not is_another_step(fetch)]

    @cached_property
    def best(self) -> Fetch | None:
        """The try that came closest."""

        def closeness(fetch: Fetch) -> tuple[bool, bool, int, int, int]:
            return (
                fetch.selection == self.selection,
                not self.evidence.is_empty(fetch),
                len(fetch.prints & self.rows),
                -len(self.differences(fetch, "select")),
                fetch.position,
            )

        return max(self.tries, key=closeness, default=None)

    @cached_property
    def failures(self) -> list[Exchange]:
        exchanges = self.evidence.exchanges
        return [each for each in exchanges if each.call.name == self.good.tool and not each.succeeded]

    def differences(self, fetch: Fetch, *roles: Role) -> dict[str, tuple[str | None, str | None]]:
        """Each argument's value in the trial, and on the good path."""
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
        if self.good.gives and not self.good.has_answer and all(map(self._was_used, self.good.gives)):
            return True
        # Where the path compares several records, to have seen this one's name is not to have compared it.
        if self.is_compared and not self.tries:
            return False
        return bool(self.sought) and all(map(self._came_another_way, self.sought))

    @property
    def is_compared(self) -> bool:
        """The path calls this tool for other items too, and so did the trial."""
        siblings = sum(each.tool == self.good.tool for each in self.path.waypoints)
        return siblings > 1 and any(fetch.call.name == self.good.tool for fetch in self.evidence.fetches)

    def _was_used(self, value: str) -> bool:
        return any(answer_spans(value, " ".join(fetch.selection.values())) for fetch in self.evidence.fetches)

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
        for position, waypoint in enumerate(self.path.waypoints):
            other = Leg(self.evidence, self.path, position)
            if (
                waypoint.tool == self.good.tool
                and waypoint.items
                and other.selection.items() < self.selection.items()
                and not any(
                    value in self.carried for _, value in self.selection.items() - other.selection.items()
                )
            ):
                return other
        return None

    @property
    def is_spare(self) -> bool:
        """It completes a list to be safe, and added nothing that the answer rests on."""
        if self.adds_to is None or self.sought or self.tries:
            return False
        # An empty result has one row at most, which says so.
        return bool(self.adds_to.sought) if self.good.items else len(self.rows) <= 1

    @property
    def is_detour(self) -> bool:
        """A model looked something up here that the trial looked up at another step of the same path."""
        if self.path.source == "proof" or self.good.tool in self.evidence.called or self.good.has_answer:
            return False
        tried = (each for each in self.path.waypoints if each.tool in self.evidence.called)
        return bool(self.good.gives) and {value for each in tried for value in each.gives} >= {
            *self.good.gives
        }

    def parted_at(self, made: ToolCall | None, found: Blame) -> Blame:
        """Unless it names an earlier step already."""
        return found.but(parting=found.parting or self.parting(made))

    def parting(self, made: ToolCall | None) -> Parting:
        good = ToolCall(name=self.good.tool, arguments=self.good.arguments)
        shown = call_text(made, _CALL_WIDTH) if made else None
        return Parting(self.path.source, self.position + 1, shown, call_text(good, _CALL_WIDTH))


def legs(evidence: Evidence, path: GoodPath) -> list[Leg]:
    every = (Leg(evidence, path, position) for position in range(len(path.waypoints)))
    return [leg for leg in every if not (leg.is_detour or leg.is_spare)]
