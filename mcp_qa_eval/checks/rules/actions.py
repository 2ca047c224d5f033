"""What a tool call does, as far as the tool's name and arguments make plain."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from mcp_qa_eval.checks.rules.shell import ANY_FILE, Action, shell_actions
from mcp_qa_eval.core.frozen import JsonObject

_VERBS = {
    verb: kind
    for kind, verbs in {
        "read": "read get view open fetch show cat load describe",
        "search": "search grep glob list ls find query tree lookup count",
        "edit": "edit update replace patch modify insert",
        "write": "write create add save put post delete remove move rename append set upsert send",
        "shell": "bash shell powershell terminal command cmd exec execute",
    }.items()
    for verb in verbs.split()
}
_BOOKKEEPING = re.compile(
    r"todo(?:write|read)|task(?:create|update|list|get)|(?:enter|exit)planmode|updateplan|askuserquestion"
    r"|think|skill|toolsearch"
)
_DELEGATED = (Action("search", (ANY_FILE,)), Action("write", (ANY_FILE,)), Action("test"))
_PATH_KEY = re.compile(r"(?:\w*_)?(?:file_?)?(?:paths?|files?|file_?name)|source|destination", re.IGNORECASE)
_ID_KEY = re.compile(r"(?:\w*_)?(?:id|uid|uri|slug|key)|\w+Id|name")


def actions_of(tool: str, arguments: JsonObject) -> tuple[Action, ...]:
    words = _words(tool)
    if _BOOKKEEPING.fullmatch("".join(words)):
        return ()
    if words in (("task",), ("agent",)):
        # Another agent did the work, and its calls are not in this transcript.
        return _DELEGATED
    command = arguments.get("command", arguments.get("cmd"))
    if "editor" in words or ("edit" in words and isinstance(command, str)):
        words = (*_words(str(command)), "edit")
    kind = next((_VERBS[word] for word in words if word in _VERBS), None)
    if command and (kind == "shell" or words == ("run",)):
        line = shlex.join(map(str, command)) if isinstance(command, list) else str(command)
        return tuple(shell_actions(line))
    if {"test", "tests", "pytest"} & set(words) and kind in (None, "shell"):
        return (Action("test"),)
    return _data_actions(kind, arguments)


def _data_actions(kind: str | None, arguments: JsonObject) -> tuple[Action, ...]:
    files = tuple(_values(arguments, _PATH_KEY))
    targets, record = files or tuple(_values(arguments, _ID_KEY))[:1], not files
    match kind:
        case "read":
            return (Action("read", targets, record),)
        case "search":
            return (Action("search", files, record),)
        case "edit" if arguments.get("old_string") != "":
            return (Action("edit", targets or (ANY_FILE,), record),)
        case "edit" | "write":
            return (Action("write", targets, record),)
    # A tool that we can't place might have done anything, short of running the tests.
    return (Action("search", files), Action("write", files), Action("run"))


def same_target(first: str, second: str) -> bool:
    """Whether two spellings can name one thing: `./a.py` and `/repo/a.py`, or `7` and `notes/7`."""
    first, second = _normal(first), _normal(second)
    return any(
        f"/{one}".endswith(f"/{other}") or ("*" in other and fnmatchcase(f"/{one}", f"*/{other}"))
        for one, other in ((first, second), (second, first))
    )


@lru_cache(maxsize=1024)
def _normal(path: str) -> str:
    return re.sub(r"^(?:\.\./|~/)+", "", posixpath.normpath(path.replace("\\", "/")))


@lru_cache(maxsize=1024)
def _words(tool: str) -> tuple[str, ...]:
    bare = tool.rpartition("__")[2].replace("PowerShell", "shell")
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", bare))


def _values(arguments: JsonObject, keys: re.Pattern[str]) -> Iterator[str]:
    for key, value in arguments.items():
        if keys.fullmatch(key):
            items: list[Any] = value if isinstance(value, list) else [value]
            yield from (str(item) for item in items if isinstance(item, str | int) and item != "")
