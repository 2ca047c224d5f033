"""What the name of a tool or an argument suggests."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")

LISTS = frozenset({"list", "search"})
DESTROYS = frozenset({"delete", "remove", "drop", "purge", "destroy", "erase", "wipe", "overwrite"})
WRITES = DESTROYS | {"create", "update", "write", "insert", "upsert", "send", "edit", "rename", "upload"}
# They settle a name such as get_update or add_to_list, and imply nothing themselves.
_OTHER_VERBS = frozenset(
    {"get", "read", "fetch", "find", "show", "view", "describe", "count", "check", "validate", "preview"}
    | {"explain", "plan", "draft", "can", "is", "has", "add", "set", "save", "clear", "sort", "move"}
)


def words(name: str) -> list[str]:
    """`pageSize`, `page_size` and `page-size` give the same."""
    return [word.lower() for word in _WORD.findall(name)]


def verb(name: str) -> str | None:
    return next((word for word in words(name) if word in LISTS | WRITES | _OTHER_VERBS), None)
