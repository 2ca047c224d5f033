"""Writes a target that was given by options as a table for the config, without its secrets."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcp_qa_eval.config.loading import WORKSPACE, variable_for
from mcp_qa_eval.config.settings import TargetSettings
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.targets.choose import choose
from mcp_qa_eval.targets.spec import KEY_LIKE, URL, secret_arguments


def render_table(settings: TargetSettings, name: str) -> str:
    """`[targets.NAME]`, for a config in the current folder. Empty for a target that already has a name."""
    choice, *others = choose(settings)
    if others:
        raise SetupError("A table describes one target. Give only one.")
    if choice.preset or (choice.name in settings.targets and not _describes_one(settings)):
        return ""
    spec = choice.spec
    table = spec.model_dump(exclude_defaults=True)
    variables: list[str] = []

    def reference(variable: str) -> str:
        variable = variable_for(variable).strip("_")
        while variable in variables:
            variable += "_"
        variables.append(variable)
        return f"${{{variable}}}"

    def text(value: str, variable: str, secret: bool = False) -> str:
        return reference(variable) if secret or _holds_secret(value) else _portable(value)

    words = list(spec.words)
    flags = {secret: flag for flag, secret in secret_arguments(words)}
    for index, word in enumerate(words):
        if secret := next((s for s in flags if re.search(rf"(^|[\s=:]){re.escape(s)}$", word)), None):
            words[index] = word.removesuffix(secret) + reference(f"MCP_{flags[secret]}")
        else:
            words[index] = text(word, f"MCP_ARG_{index}")
    table |= (
        {"command": words, "args": None, "cwd": spec.cwd or choice.folder}
        if spec.command
        else {"args": words}
    )
    table["env"] = {key: text(value, key, secrets.is_secret_name(key)) for key, value in spec.env.items()}
    table["header"] = {k: text(v, f"MCP_{k}", secrets.is_secret_name(k)) for k, v in spec.header.items()}
    for key in ("url", "token", "client_secret"):
        if key in table:
            table[key] = text(table[key], f"MCP_{key}", secret=key != "url")
    lines = [f"{key} = {_toml(value)}" for key, value in table.items() if value]
    needs = [f"# Set in the environment or in .env: {', '.join(variables)}"] if variables else []
    return "\n".join([f"[targets.{_key(name)}]", *needs, *lines, ""])


def _portable(value: str) -> str:
    """The config is committed, and this folder is elsewhere on the next machine."""
    here = rf"(?<![^=:,\s]){re.escape(str(Path.cwd()))}(?![^/\\:,])"
    return re.sub(here, f"${{{WORKSPACE}}}", value.replace("${", "$${"))


def _describes_one(settings: TargetSettings) -> bool:
    return any((settings.image, settings.compose, settings.mcp_config, settings.url, settings.command))


def _holds_secret(value: str) -> bool:
    if secrets.redact(value) != value or KEY_LIKE.fullmatch(value):
        return True
    try:
        urls = [urlsplit(url) for url in URL.findall(value)]
    except ValueError:
        return True
    return any("@" in url.netloc or url.query or KEY_LIKE.search(url.path) for url in urls)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    match value:
        case dict():
            return "{ " + ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items()) + " }"
        case list() | tuple():
            return "[" + ", ".join(map(_toml, value)) + "]"
        case Path():
            return _toml(
                (value.relative_to(Path.cwd()) if value.is_relative_to(Path.cwd()) else value).as_posix()
            )
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
