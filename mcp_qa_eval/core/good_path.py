"""Calls that are known to lead to a question's answer, in a form small enough for a log's header."""

from typing import Literal, NamedTuple

from mcp_qa_eval.core.json_values import JsonObject

PathSource = Literal["proof", "lock", "trial"]
SOURCE_NAMES: dict[PathSource, str] = {"proof": "The proof", "lock": "The lock", "trial": "A passing trial"}


class Waypoint(NamedTuple):
    """One call, with its later pages. What it gave is kept as fingerprints, joined into one text."""

    tool: str
    arguments: JsonObject
    items: int = 0
    """How many things it listed."""
    rows: str = ""
    """All its rows, or a sample of them."""
    is_sample: bool = False
    gives: tuple[str, ...] = ()
    """Values that later calls took from it."""
    has_answer: bool = False
    keys: str = ""
    """The rows that hold the answer, or what it gives."""
    context: str = ""
    """Words that stand beside those, by which the same record is known in another tool's result."""
    may_be_needless: bool = False
    """A model made the call, and nothing shows that the answer came from it."""


class GoodPath(NamedTuple):
    source: PathSource
    waypoints: tuple[Waypoint, ...]
    is_whole: bool = True
    """False if calls were left out to keep it small."""

    @property
    def has_answer(self) -> bool:
        """Else it is counted or computed."""
        return any(waypoint.has_answer for waypoint in self.waypoints)
