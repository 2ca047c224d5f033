"""`${VAR}` references, in the spellings of the editors and clients that write MCP configs."""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError

_REFERENCE = re.compile(r"\$(\$?)\{(?:(env|input):(?!-))?([^{}]+?)(?::-([^{}]*))?\}")


def variable_for(name: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", name.upper())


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
