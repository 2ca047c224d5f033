"""Finds a read's required arguments in its schema, in other results and on the server's command line."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from mcp_qa_eval.authoring.first_values import STEADY_ZONES, fields, is_private, opened
from mcp_qa_eval.core.credentials import is_secret_name
from mcp_qa_eval.core.json_values import JsonObject, objects_in, properties, required
from mcp_qa_eval.core.secrets import is_secret_word, redact
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import Tool
from mcp_qa_eval.core.variables import unfilled
from mcp_qa_eval.expressions import markdown
from mcp_qa_eval.lint.arguments import NAMELESS, described_values, is_address, noun_of, offered
from mcp_qa_eval.proofs.times import TIMES
from mcp_qa_eval.targets.spec import SCRATCH, Choice

LOOKUPS = frozenset({"list", "get", "current", "whoami", "search"})

_SEARCH_TEXT = ("query", "q", "search", "keyword", "keywords", "term")
_PATH_WORDS = frozenset({"path", "dir", "directory", "folder", "file", "filepath", "root"})
_ZONE_WORDS = frozenset({"timezone", "tz", "zone"})
_PROGRAM_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".rb", ".sh", ".dll")
_BULLET = re.compile(r"^[-*] +[*`]*([\w./-]+)[*`]*$", re.MULTILINE)
_MOST_WAYS = 8

Words = tuple[str, ...]


class Arguments:
    """Its values say `{{NAME}}` for the target's variables, as a question would."""

    def __init__(self, choice: Choice) -> None:
        spec = choice.spec
        words = spec.words[bool(spec.command) :]
        options = [(option, word) for option, word in pairwise(words) if not word.startswith("-")]
        options += [(option, value) for option, _, value in (word.partition("=") for word in words)]
        self._given = {
            name: f"{{{{{name}}}}}" for name, value in spec.vars.items() if _is_public(name, value)
        }
        for option, value in options:
            text = unfilled(value, spec.vars)
            if re.fullmatch(r"--[\w-]+", option) and _is_public(option, value) and SCRATCH not in text:
                self._given.setdefault(option, text)
        self._paths = list(_paths_of(choice))
        self._seen: dict[Words, str] = {}

    def learn(self, tool: Tool, data: Any) -> None:
        """Keep the first value of each label, alone and as a part of what the tool returns."""
        for noun, label, value in _labelled(noun_of(tool.name), opened(data)[0]):
            text, words = str(value), tuple(words_of(label))
            is_word = type(value) in (str, int) and 0 < len(text) <= 80 and text.isprintable()
            if is_word and _is_public(label, text) and not TIMES.search(text):
                self._seen.setdefault((noun, *words), text)
                self._seen.setdefault(words, text)

    def ways_to_call(self, tool: Tool) -> list[JsonObject]:
        """The likeliest first. None if an argument has no value."""
        declared = properties(tool.input_schema)
        names = required(tool.input_schema)
        zones = dict(
            zip((name for name in names if _ZONE_WORDS & set(words_of(name))), STEADY_ZONES, strict=False)
        )
        values = {name: self._values(tool, name, declared.get(name, {}), zones.get(name)) for name in names}
        if not all(values.values()):
            return []
        most = min(max(map(len, values.values()), default=1), _MOST_WAYS)
        return [{name: each[min(n, len(each) - 1)] for name, each in values.items()} for n in range(most)]

    def _values(self, tool: Tool, name: str, schema: JsonObject, zone: str | None) -> list[Any]:
        if "enum" in schema or "const" in schema or is_address(name, schema) or is_secret_name(name):
            return offered(schema)
        words = tuple(words_of(name))
        bare = tuple(word for word in words if word not in ("id", "name"))
        noun = noun_of(tool.name)
        found = [zone] if zone else []
        found += [value for label, value in self._given.items() if _overlap(bare, words_of(label))]
        labels = [(noun, *words), *([words, bare, (*bare, "id")] if bare else [(noun,), words])]
        seen = [self._seen[label] for label in labels if label in self._seen]
        if _PATH_WORDS.intersection(words):
            # A description's example would name some file of this machine. "." is the root of many servers.
            guesses = [*self._paths, *seen, "."]
        else:
            guesses = [*seen, *described_values(schema), *(_own_words(tool) if name in _SEARCH_TEXT else ())]
        return [*_as_declared(found, schema), *offered(schema), *_as_declared(guesses, schema)]


def _is_public(label: str, value: str) -> bool:
    is_secret = is_private(label, value) or is_secret_word(value) or redact(value) != value
    return bool(value) and not is_secret and "://" not in value


def _paths_of(choice: Choice) -> Iterator[str]:
    """The files and folders that a command is given. Its data mostly comes last."""
    spec = choice.spec
    if not spec.command:
        return
    for word in (*spec.vars.values(), *reversed(spec.words[1:]), *spec.env.values()):
        path = word.rpartition("=")[2]
        text = unfilled(path, spec.vars)
        is_there = SCRATCH in path or os.path.lexists(Path(spec.cwd or choice.folder or "", path))
        if is_there and _is_public("", path) and SCRATCH not in text and not path.endswith(_PROGRAM_SUFFIXES):
            yield text


def _labelled(noun: str, data: Any) -> Iterator[tuple[str, str, Any]]:
    """Each value, with what it is a part of and its label. An item of a plain list has no label."""
    if isinstance(data, str):
        data = [*list(markdown.table(data))[:1], fields(data), {"": _BULLET.findall(data)}]
    for record in objects_in({"": data}):
        for key, value in record.items():
            first = value[0] if isinstance(value, list) and value else value
            own = noun if key in NAMELESS else noun_of(key)
            if isinstance(first, dict):
                yield from ((own, label, inner) for label, inner in first.items())
            else:
                yield (own, "", first) if isinstance(value, list) else (noun, key, value)


def _overlap(first: Words, second: list[str]) -> bool:
    """As `timezone` and `--local-timezone` do, or `repo_path` and `REPO`."""
    ours, theirs = set(first), set(second)
    return bool(ours and theirs) and (ours <= theirs or theirs <= ours)


def _own_words(tool: Tool) -> list[str]:
    """A search is tried with a few words of its own name and description."""
    return [word for word in words_of(f"{tool.name} {tool.description}") if word[4:] and word not in LOOKUPS]


def _as_declared(texts: list[str], schema: JsonObject) -> list[Any]:
    unique = list(dict.fromkeys(texts))
    if schema.get("type") in ("integer", "number"):
        return [int(text) for text in unique if re.fullmatch(r"-?[0-9]{1,18}", text)]
    return unique if schema.get("type") in (None, "string") else []
