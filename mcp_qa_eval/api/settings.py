"""Builds the settings once. Precedence: flag, environment, `.env`, `mcp-qa-eval.toml`."""

import io
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.settings import Settings
from mcp_qa_eval.core.text import did_you_mean, read_text

CONFIG_FILE = Path("mcp-qa-eval.toml")
CONFIG_FORMAT = 1

_PREFIX = "MCP_QA_EVAL_"
_OWN_VARIABLES = {"token": "MCP_TOKEN", "client_secret": "MCP_CLIENT_SECRET"}
_TABLES = {"targets", "prices", "lint", "gate"}
_PATHS = ("mcp_config", "ca_bundle", "describe", "system_prompt", "skills", "log", "baseline", "replay")
# Choosing one of these ways replaces whichever a weaker source chose, rather than adding to it.
_RIVALS = (
    {"target", "image", "compose", "mcp_config", "url", "command"},
    {"model", "no_model"},
)

Sourced = dict[str, tuple[Any, str]]
"""Each setting's value, and what to call it in an error."""


def load_settings(**given: Any) -> Settings:
    """`given` are flags or keywords; None means not given. `.env` is loaded into the environment."""
    load_dotenv(Path(".env"))
    flags = {
        name: (value, "--" + name.replace("_", "-")) for name, value in given.items() if value is not None
    }
    stronger = _merge(_from_environment(), flags)
    config = Path(stronger["config"][0]) if "config" in stronger else CONFIG_FILE
    chosen = _merge(_from_config(config) if "config" in stronger or config.exists() else {}, stronger)
    try:
        settings = Settings(**{name: value for name, (value, _) in chosen.items()})
    except ValidationError as error:
        raise SetupError("\n".join(_complaint(fault, chosen) for fault in error.errors())) from None
    secrets.hide(settings.token)
    secrets.hide(settings.client_secret)
    return settings


def load_dotenv(path: Path) -> None:
    """Into the environment, since the SDKs read their own variables from there."""
    if path.is_file():
        from dotenv import dotenv_values

        for name, value in dotenv_values(stream=io.StringIO(read_text(path))).items():
            if value and not os.environ.get(name) and "\0" not in name + value:
                os.environ[name] = value


def _merge(weaker: Sourced, stronger: Sourced) -> Sourced:
    replaced = {name for rivals in _RIVALS if rivals & stronger.keys() for name in rivals}
    return {name: found for name, found in weaker.items() if name not in replaced} | stronger


def _from_environment() -> Sourced:
    names = (name for name in Settings.model_fields if name not in _TABLES)
    variables = {name: _OWN_VARIABLES.get(name, _PREFIX + name.upper()) for name in names}
    return {
        name: (value, variable)
        for name, variable in variables.items()
        if (value := os.environ.get(variable, "").strip())
    }


def _from_config(path: Path) -> Sourced:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    if (written := table.pop("format", CONFIG_FORMAT)) != CONFIG_FORMAT:
        raise SetupError(
            f"{path} has format {written!r}, and this release reads {CONFIG_FORMAT}. Upgrade mcp-qa-eval."
        )
    found = {key.replace("-", "_"): (value, f"{path}, {key}") for key, value in table.items()}
    for name in _PATHS:
        value, where = found.get(name, (None, ""))
        if isinstance(value, str) and value != "last":
            found[name] = (str(path.parent / os.path.expanduser(value)), where)  # noqa: PTH111
    return found | {"config": (path, "--config")}


def _complaint(fault: Mapping[str, Any], chosen: Sourced) -> str:
    name, *inside = fault["loc"]
    where = ".".join([chosen[name][1], *(part for part in inside if isinstance(part, str))])
    if fault["type"] == "extra_forbidden" and not inside:
        return f"{where}: there is no such setting.{did_you_mean(name, Settings.model_fields)}"
    message = fault["msg"].removeprefix("Value error, ")
    return f"{where}: {message[0].lower()}{message[1:]}."
