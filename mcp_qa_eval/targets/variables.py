"""Variables: files of them, and `${VAR}` in the spellings of the editors that write MCP configs."""

import io
import logging
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import read_text

log = logging.getLogger(__name__)

WORKSPACE = "workspaceFolder"
_REFERENCE = re.compile(r"\$(\$?)\{(?:(env|input):(?!-))?([^{}]+?)(?::-([^{}]*))?\}")


def variable_for(name: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", name.upper())


def read_variables(path: Path) -> dict[str, str]:
    """A file such as `.env`. A line that can't be read is named, but not shown: it may hold a key."""
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    readable = ""
    for entry in parse_stream(io.StringIO(read_text(path))):
        text, line = entry.original
        if entry.error or (entry.key and entry.value is None):
            line += text[: len(text) - len(text.lstrip())].count("\n")
            log.warning("%s:%d was skipped. Write NAME=value, and close any quote.", path, line)
        else:
            readable += text
    return {name: value or "" for name, value in dotenv_values(stream=io.StringIO(readable)).items()}


def expand(value: Any, where: str, known: Mapping[str, str] = {}, passwords: Collection[str] = ()) -> Any:
    """Fill in every string of some JSON data. `known` holds what the environment doesn't; `$${` is a `${`."""

    def fill(reference: re.Match[str]) -> str:
        escaped, scope, name, default = reference.groups()
        if escaped:
            return reference[0][1:]
        if scope == "input":
            variable = variable_for(name)
            found = os.environ.get(variable, known.get(f"input:{name}"))
        else:
            variable = name
            found = os.environ.get(name) if scope else known.get(name, os.environ.get(name))
        if default is not None and not found:
            found = default
        if found is None:
            why = "is a prompt that only an editor can show" if scope == "input" else "is not set"
            raise SetupError(f"{where}: {reference[0]} {why}. Set {variable} in the environment or in .env.")
        if name in passwords:
            secrets.hide(found)
        secrets.hide_named({variable: found})
        return found

    match value:
        case str():
            return _REFERENCE.sub(fill, value)
        case list():
            return [expand(item, where, known, passwords) for item in value]
        case dict():
            return {key: expand(item, where, known, passwords) for key, item in value.items()}
    return value
