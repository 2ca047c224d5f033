"""Names that every model API accepts."""

import re
from collections.abc import Iterable

from mcp_qa_eval.core.frozen import digest

LONGEST = 64
NOT_IN_TOOL_NAME = re.compile(r"[^a-zA-Z0-9_-]")
NOT_IN_PROPERTY_KEY = re.compile(r"[^a-zA-Z0-9_.-]")


def name_problems(name: str, forbidden: re.Pattern[str] = NOT_IN_TOOL_NAME) -> list[str]:
    """Why a model API would reject a tool's name. Each reason reads on from "the name"."""
    problems = []
    if not name:
        problems.append("is empty")
    if len(name) > LONGEST:
        problems.append(f"has {len(name)} characters, and the limit is {LONGEST}")
    if characters := dict.fromkeys(forbidden.findall(name)):
        problems.append(f"contains {', '.join(map(repr, characters))}")
    return problems


def accepted_names(names: Iterable[str], forbidden: re.Pattern[str] = NOT_IN_TOOL_NAME) -> dict[str, str]:
    """A distinct, acceptable name for each. One that is acceptable already stays, whatever the order."""
    distinct = sorted(set(names))
    chosen = {name: name for name in distinct if not name_problems(name, forbidden)}
    taken = set(chosen)
    for name in distinct:
        if name in chosen:
            continue
        candidate = readable = forbidden.sub("_", name)
        while candidate in taken or name_problems(candidate, forbidden):
            candidate = f"{readable[: LONGEST - 7]}_{digest([name, candidate])[:6]}"
        chosen[name] = candidate
        taken.add(candidate)
    return chosen
