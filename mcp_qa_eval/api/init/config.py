"""The config that `init` writes, with its secrets moved out to variables."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from mcp_qa_eval.core.secrets import is_secret_name
from mcp_qa_eval.core.settings import TARGET_KEYS, TargetSettings
from mcp_qa_eval.targets import render_table
from mcp_qa_eval.targets.choose import choose
from mcp_qa_eval.targets.variables import WORKSPACE, variable_for

_REFERENCE = re.compile(r"(.*)(?<!\$)\$\{(\w+)\}", re.DOTALL)
_NEEDS = "# Set in the environment or in .env: "


def gives_target(settings: TargetSettings) -> bool:
    return any(getattr(settings, key) for key in TARGET_KEYS)


def target_table(settings: TargetSettings, name: str, reads: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The table, and the variables that it needs and that are not set yet."""
    table = render_table(settings, name)
    if not table:
        return "", {}
    spec = choose(settings)[0].spec
    actual = spec.model_dump() | {"command": spec.words, "args": spec.words}
    unset: dict[str, str] = {}
    spellings = {}
    for variable, secret in _secrets(tomllib.loads(table)["targets"][name], actual):
        if not (spelling := _from_environment(variable, secret)):
            # Its own name, since MCP_TOKEN would be sent to every other server too.
            own = variable_for(f"{name}_{variable.removeprefix('MCP_')}")
            while own in os.environ or own in unset or own == "MCP_TOKEN":
                own += "_2"
            unset[own], spelling = secret, f"${{{own}}}"
        spellings[variable] = spelling
    table = re.sub(r"(?<!\$)\$\{(\w+)\}", lambda found: spellings.get(found[1], found[0]), table)
    needed = ", ".join(dict.fromkeys(re.findall(r"\{(\w+)\}", " ".join(spellings.values()))))
    table = re.sub(f"(?m)^{_NEEDS}.*", _NEEDS + needed, table)
    return table + (f"reads = {json.dumps(list(reads), ensure_ascii=False)}\n" if reads else ""), unset


def _secrets(written: Any, actual: Any) -> Iterator[tuple[str, str]]:
    """Each variable that the table refers to, and the value that it stands for."""
    if isinstance(written, dict):
        for key, item in written.items():
            yield from _secrets(item, actual[key])
    elif isinstance(written, list):
        for pair in zip(written, actual, strict=True):
            yield from _secrets(*pair)
    elif isinstance(written, str) and (found := _REFERENCE.fullmatch(written)) and found[2] != WORKSPACE:
        yield found[2], actual.removeprefix(found[1])


def _from_environment(variable: str, secret: str) -> str | None:
    """A reference to the variable in which the user already keeps it."""
    for name in (variable, *filter(is_secret_name, os.environ)):
        for scheme in ("", "Bearer "):
            if name.isidentifier() and os.environ.get(name) and scheme + os.environ[name].strip() == secret:
                return f"{scheme}${{{name}}}"
    return None
