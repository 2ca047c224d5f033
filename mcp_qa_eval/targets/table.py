"""Writes a target that was given by options as a table for the config, without its secrets."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from mcp_qa_eval.config.loading import WORKSPACE, variable_for
from mcp_qa_eval.config.settings import TARGET_KEYS, Settings, TargetSettings
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import KEY_LIKE, URL, is_secret_name, split_arguments
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.targets.choose import choose


def is_unnamed(settings: TargetSettings) -> bool:
    """Whether the target is described by options, rather than named from the config or the bundled ones."""
    return any(getattr(settings, key) for key in TARGET_KEYS if key != "target")


def render_table(settings: Settings, name: str) -> tuple[str, dict[str, str]]:
    """`[targets.NAME]` for a config in the current folder, and the variables that it needs and lacks."""
    import tomlkit

    [choice] = choose(settings)
    spec, variables = choice.spec, _Variables(name)
    values: JsonObject = spec.model_dump(exclude_defaults=True)
    words = _words(spec.words, variables)
    values |= (
        {"command": words, "args": None, "cwd": spec.cwd or choice.folder}
        if spec.command
        else {"args": words}
    )
    values["env"] = {key: variables.spell(value, key) for key, value in spec.env.items()}
    values["vars"] = {key: variables.spell(value, key) for key, value in spec.vars.items()}
    values["header"] = {key: variables.spell(value, f"MCP_{key}") for key, value in spec.header.items()}
    for key in values.keys() & {"url", "token", "client_secret"}:
        values[key] = variables.spell(values[key], f"MCP_{key}")

    table = tomlkit.table()
    if variables.used:
        table.add(tomlkit.comment(f"Set in the environment or in .env: {', '.join(sorted(variables.used))}"))
    for key, value in values.items():
        if isinstance(value, Path):
            table[key] = (
                value.relative_to(Path.cwd()) if value.is_relative_to(Path.cwd()) else value
            ).as_posix()
        elif isinstance(value, dict) and value:
            table[key] = tomlkit.inline_table()
            table[key].update(value)
        elif value:
            table[key] = value
    return tomlkit.dumps({"targets": {name: table}}), variables.unset


class _Variables:
    """Gives each secret a variable to stand in its place."""

    def __init__(self, target: str) -> None:
        self._target = target
        self.used: set[str] = set()
        self.unset: dict[str, str] = {}

    def spell(self, value: str, name: str) -> str:
        return self.refer(value, name) if is_secret_name(name) or _holds_secret(value) else _portable(value)

    def refer(self, secret: str, name: str) -> str:
        """To the variable in which the user already keeps it, or else to a new one."""
        variable = variable_for(name).strip("_")
        for known in (variable, *filter(is_secret_name, os.environ)):
            for scheme in ("", "Bearer "):
                if (
                    known.isidentifier()
                    and os.environ.get(known)
                    and scheme + os.environ[known].strip() == secret
                ):
                    self.used.add(known)
                    return f"{scheme}${{{known}}}"
        # Named after the target, since MCP_TOKEN would be sent to every other server too.
        own = variable_for(f"{self._target}_{variable.removeprefix('MCP_')}")
        while own in os.environ or own in self.unset or own == "MCP_TOKEN":
            own += "_2"
        self.used.add(own)
        self.unset[own] = secret
        return f"${{{own}}}"


def _words(words: Sequence[str], variables: _Variables) -> list[str]:
    return [
        "".join(
            variables.refer(text, f"MCP_{name}") if name else variables.spell(text, f"MCP_ARG_{index}")
            for name, text in pieces
        )
        for index, pieces in enumerate(split_arguments(words))
    ]


def _portable(value: str) -> str:
    """The config is committed, and this folder is elsewhere on the next machine."""
    here = rf"(?<![^=:,\s]){re.escape(str(Path.cwd()))}(?![^/\\:,])"
    return re.sub(here, f"${{{WORKSPACE}}}", value.replace("${", "$${"))


def _holds_secret(value: str) -> bool:
    if secrets.redact(value) != value or KEY_LIKE.fullmatch(value):
        return True
    try:
        urls = [urlsplit(url) for url in URL.findall(value)]
    except ValueError:
        return True
    return any("@" in url.netloc or url.query or KEY_LIKE.search(url.path) for url in urls)
