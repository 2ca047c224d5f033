"""What a tool call or a shell command does, as far as its text makes plain. Nothing is run."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import dropwhile, pairwise
from typing import Any, Literal, NamedTuple

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import words_of

ANY_FILE = "*"
_GLOB_KEY_LENGTH = 12

_READS = {"cat", "head", "tail", "less", "more", "bat", "nl", "sed", "awk", "jq", "diff", "get-content"}
_SEARCHES = {"grep", "egrep", "rg", "ag", "find", "fd", "ls", "tree", "wc", "curl"}
_WRITES = {"tee", "touch", "cp", "mv", "rm", "mkdir", "rmdir", "ln", "chmod", "set-content"}
_INERT = {"echo", "printf", "cd", "pwd", "export", "which", "true", "sleep"}
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n[ \t]*\2(?=\n|\Z)|\Z)", re.DOTALL)
_PREAMBLE = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|sudo|time|timeout|env|xargs|exec|do|then|npx|bunx|uvx?|poetry|pipenv|pdm|hatch"
    r"|bundle|coverage|run|[{!]"
)
_TESTS = re.compile(
    r"(?:(?:python[\d.]*|py|node|bash|sh|ruby)(?: -\S+)* )?"
    r"(?:py\.?test|unittest|nose2|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats"
    r"|(?:\S*/)?(?:(?:run[_-]?)?tests?(?:_\w+)?|\w+[_.]test)\.(?:py|sh|js|rb)|manage\.py test)(?: |$)"
    r"|(?:npm|pnpm|yarn|bun|deno|go|cargo|make|just|mvnw?|gradlew?|dotnet|mix|rake|rails|swift|bazel|flutter"
    r"|playwright|composer|sbt) (?!(?:install|add|i|remove|get|new) )(?:\S+ )*?"
    r"(?:tests?(?:[:_-]\S+)?|nextest|jest|vitest)(?: |$)"
    r"|make check|mvnw? verify|npm t$|node --test|docker(?:-compose)? (?:\S+ )*(?:pytest|test)(?: |$)"
)
_REWRITES = re.compile(
    r"(?:git (?:apply|checkout|restore|revert|merge|mv|rm)|patch|black|ruff format|cargo fmt)\b(?!.*--check)"
    r"|.* --(?:fix|write)\b"
)
_RECORDS = re.compile(r"git (?:commit|add|push|tag|init)|gh \w+ (?:create|edit)|\S+ (?:install|add|remove)\b")
_SCRIPT_WRITES = re.compile(r"\.write(?:_text|_bytes|FileSync)?\(|\bjson\.dump\(")
_SCRIPT_READS = re.compile(r"\.read(?:_text|_bytes|lines|FileSync)?\(|\bjson\.load\(")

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
_PATH_KEY = re.compile(r"(?:\w*_)?(?:file_?)?(?:paths?|files?|file_?name)|source|destination", re.IGNORECASE)
_ID_KEY = re.compile(r"(?:\w*_)?(?:id|uid|uri|slug|key)|\w+Id|name")


class Action(NamedTuple):
    kind: Literal["read", "search", "write", "edit", "test", "run"]
    """An `edit` changes what was there. A `write` may as well create it."""
    targets: tuple[str, ...] = ()
    record: bool = False
    """The target is a server's record, named by an id, rather than a file."""


def shell_actions(command: str) -> Iterator[Action]:
    for words in _simple_commands(_HEREDOC.sub(r"\3", command)):
        outputs = tuple(
            word
            for operator, word in pairwise(words)
            if operator in (">", ">>", "&>") and not word.startswith("/dev/")
        )
        if outputs:
            yield Action("write", outputs)
        spoken = [
            word
            for previous, word in pairwise(["", *words])
            if not (set(word) <= set("<>&") or (">" in previous and set(previous) <= set(">&")))
        ]
        if program := list(dropwhile(_PREAMBLE.fullmatch, spoken)):
            yield from _program_actions(program[0].rpartition("/")[2].lower(), program[1:], command)


def _simple_commands(command: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = command.split()
    words: list[str] = []
    for token in [*tokens, ";"]:
        if token and set(token) <= set("();|&\n"):
            if words and not words[0].startswith("#"):
                yield words
            words = []
        else:
            words.append(token)


def _program_actions(program: str, arguments: list[str], command: str) -> Iterator[Action]:
    line = " ".join([program, *arguments])
    operands = tuple(word for word in arguments if word and not word.startswith("-"))
    if program in ("bash", "sh", "zsh") and arguments[:1] in (["-c"], ["-lc"]) and operands:
        yield from shell_actions(operands[0])
    elif program in ("sed", "perl") and any(re.match(r"-[a-zA-Z]*i|--in-place", a) for a in arguments):
        scripts = [word for flag, word in pairwise(arguments) if flag == "-e"] or operands[:1]
        yield Action("edit", tuple(word for word in operands if word not in scripts) or (ANY_FILE,))
    elif program in _READS:
        # With no file it only filters a pipe, or copies a here-document.
        files = operands[1:] if program in ("sed", "awk", "jq") else operands
        if files := tuple(word for word in files if not word.isdigit()):
            yield Action("read", files)
    elif program in _SEARCHES or re.match(r"git (?:diff|show|log|grep|blame|status)", line):
        yield Action("search", operands if program not in ("ls", "find", "fd", "wc") else ())
    elif program in _WRITES:
        yield Action("write", operands)
    elif program not in _INERT:
        yield from _run_actions(line, command)


def _run_actions(line: str, command: str) -> Iterator[Action]:
    if _TESTS.match(line) and not re.search(r" --(?:version|help|collect-only)\b", line):
        yield Action("test")
        return
    if _REWRITES.match(line) or _SCRIPT_WRITES.search(command):
        yield Action("write", (ANY_FILE,))
    if _SCRIPT_READS.search(command):
        yield Action("search", (ANY_FILE,))
    yield Action("write" if _RECORDS.match(line) else "run")


_DELEGATED = (Action("search", (ANY_FILE,)), Action("write", (ANY_FILE,)), Action("test"))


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


class Targets:
    """A set in which two spellings are one thing: `./a.py` and `/repo/a.py`, or `7` and `notes/7`."""

    def __init__(self) -> None:
        # A trie of each path's parts, from the last. The key "/" marks where a path starts.
        self._paths: dict[str, Any] = {}
        # Each glob is filed under the text before its first wildcard, which any match must hold.
        self._globs: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, target: str) -> None:
        path, node = _normal(target), self._paths
        for part in reversed(path.split("/")):
            node = node.setdefault(part, {})
        node["/"] = {}
        if "*" in path:
            self._globs[re.split(r"[*?[]", path)[0][-_GLOB_KEY_LENGTH:]].add(f"*/{path}")

    def __contains__(self, target: str) -> bool:
        path, node = _normal(target), self._paths
        for part in reversed(path.split("/")):
            if part not in node:
                return self._matches_glob(f"/{path}")
            if "/" in (node := node[part]):
                break
        return True

    def _matches_glob(self, path: str) -> bool:
        keys = {path[at : at + length] for at in range(len(path)) for length in range(_GLOB_KEY_LENGTH + 1)}
        return any(fnmatchcase(path, glob) for key in keys for glob in self._globs.get(key, ()))


def _normal(path: str) -> str:
    return re.sub(r"^(?:\.\./|~/)+", "", posixpath.normpath(path.replace("\\", "/")))


@lru_cache(maxsize=1024)
def _words(tool: str) -> tuple[str, ...]:
    bare = tool.rpartition("__")[2].replace("PowerShell", "shell")
    return tuple(words_of(re.sub(r"\d", " ", bare)))


def _values(arguments: JsonObject, keys: re.Pattern[str]) -> Iterator[str]:
    for key, value in arguments.items():
        if keys.fullmatch(key):
            items: list[Any] = value if isinstance(value, list) else [value]
            yield from (str(item) for item in items if isinstance(item, str | int) and item != "")
