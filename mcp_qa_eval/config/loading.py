"""Reads settings from flags, variables, `.env` and the config, and fills in `${VAR}` references."""

import difflib
import logging
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp_qa_eval.config.dotenv import ENV_FILE, load_dotenv, note_host, set_by_dotenv
from mcp_qa_eval.config.settings import CONFIG_FILE, NAMED_RUNS, TARGET_KEYS, Settings, Source, flag_of
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import hide_named
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text, user_path
from mcp_qa_eval.core.json_values import nests_too_deep
from mcp_qa_eval.core.validation import check_format, validated

log = logging.getLogger(__name__)

WORKSPACE = "workspaceFolder"
_REFERENCE = re.compile(r"\$(\$?)\{(?:(env|input):(?!-))?([^{}]+?)(?::-([^{}]*))?\}|\$([A-Za-z_]\w*)")

CONFIG_FORMAT = 1

_PREFIX = "MCP_QA_EVAL_"
_OWN_VARIABLES = {"token": "MCP_TOKEN", "client_secret": "MCP_CLIENT_SECRET"}
_TABLES = {"targets", "prices", "lint", "gate", "var"}
"""The environment sets none of these."""
_PATHS = (
    *("mcp_config", "ca_bundle", "copy", "describe", "system_prompt", "skills"),
    *("log", "baseline", "replay"),
)
# Choosing one of these ways replaces whichever a weaker source chose, rather than adding to it.
_ALTERNATIVES = (
    set(TARGET_KEYS),
    {"model", "no_model"},
    {"agent", "agent_command", "no_model"},
)
# These go when the setting that they complete is replaced.
_COMPLETES = {"command": "args", "mcp_config": "server"}
_TOML_HINTS = {
    "\xa0": "Replace its no-break space with a plain one.",
    "[“”‘’]": "Use straight quotes.",
    r'"[^"]*\\': "Put text with backslashes in single quotes.",
    r"^[^=]*=\s*(?!true|false)[A-Za-z$]": "Put text in quotes.",
}

Sourced = dict[str, tuple[Any, str]]
"""Each setting's value, and what to call it in an error."""


def variable_of(setting: str) -> str:
    return _OWN_VARIABLES.get(setting, _PREFIX + setting.upper())


def variable_for(name: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", name.upper())


@dataclass(frozen=True)
class Variables:
    """What references stand for, beside the environment."""

    known: Mapping[str, str]
    passwords: Collection[str] = ()
    left_alone: Collection[str] = ()
    """If they are unset, since the server fills them in itself."""
    bare: bool = False
    """`$NAME` is one too, if it is set."""
    unset_env_is_empty: bool = False
    """For `${env:NAME}`."""


def expand(value: Any, where: str, variables: Variables) -> Any:
    """Fill in every string of some JSON data. `$${` is a `${`."""
    match value:
        case str():
            filled = _REFERENCE.sub(lambda reference: _filled(reference, where, variables), value)
            for *_, name, _, bare in _REFERENCE.findall(value):
                note_host(filled, name or bare)
            return filled
        case list():
            return [expand(item, where, variables) for item in value]
        case dict():
            return {key: expand(item, where, variables) for key, item in value.items()}
    return value


def _filled(reference: re.Match[str], where: str, variables: Variables) -> str:
    escaped, scope, name, default, bare = reference.groups()
    if escaped:
        return reference[0][1:]
    variable = bare or (variable_for(name) if scope == "input" else name)
    found = os.environ.get(variable)
    if bare and (found is None or not variables.bare):
        return reference[0]
    if scope == "input" and found is None:
        found = variables.known.get(f"input:{name}")
    elif not scope:
        found = variables.known.get(name, found)
    if default is not None and not found:
        found = default
    if found is None and scope == "env" and variables.unset_env_is_empty:
        log.warning("%s: %s is not set, so it is empty.", where, reference[0])
        return ""
    if found is None and not scope and name in variables.left_alone:
        return reference[0]
    if found is None:
        why = "is a prompt that only an editor can show" if scope == "input" else "is not set"
        raise SetupError(f"{where}: {reference[0]} {why}. Set {variable} in the environment or in .env.")
    if name in variables.passwords:
        secrets.hide(found, name)
    hide_named({variable: found})
    return found


def load_settings(**given: Any) -> Settings:
    """`given` are flags or keywords; None means not given. `.env` is loaded into the environment."""
    load_dotenv()
    flags = {name: (value, flag_of(name)) for name, value in given.items() if value is not None}
    stronger = _merge(_from_environment(), flags)
    if "config" in stronger.keys() - flags.keys() and variable_of("config") in set_by_dotenv():
        raise SetupError(
            f"{ENV_FILE} sets {variable_of('config')}, but it may start no command, and a config can. "
            "Name the config with --config."
        )
    config = Path(stronger["config"][0]) if "config" in stronger else CONFIG_FILE
    chosen = _merge(_from_config(config) if "config" in stronger or config.exists() else {}, stronger)
    for name in chosen.keys() - stronger.keys() - _TABLES:
        chosen[name] = _filled_in(name, *chosen[name], config.parent)
    values = {name: value for name, (value, _) in chosen.items()}
    settings = validated(Settings, values, str(config), name_of=lambda name: chosen[name][1])
    secrets.hide(settings.token, "--token", quiet=True)
    secrets.hide(settings.client_secret, "--client-secret", quiet=True)
    sources: dict[str, Source] = dict.fromkeys(chosen, "config")
    for name in stronger:
        from_dotenv = variable_of(name) in set_by_dotenv()
        sources[name] = "flag" if name in flags else ".env" if from_dotenv else "shell"
    return settings.with_sources(sources)


def _merge(weaker: Sourced, stronger: Sourced) -> Sourced:
    replaced = {name for group in _ALTERNATIVES if group & stronger.keys() for name in group}
    replaced |= {part for whole, part in _COMPLETES.items() if whole in replaced & weaker.keys()}
    return {name: found for name, found in weaker.items() if name not in replaced} | stronger


def _from_environment() -> Sourced:
    names = (name for name in Settings.model_fields if name not in _TABLES)
    variables = {name: variable_of(name) for name in names}
    for stray in sorted(os.environ.keys() - variables.values()):
        if stray.startswith(_PREFIX):
            name = stray.removeprefix(_PREFIX).lower()
            close = difflib.get_close_matches(name, variables, n=1)
            hint = f" Did you mean {variables[close[0]]}?" if close else ""
            log.warning("The variable %s is no setting, and has no effect.%s", stray, hint)
    return {
        name: (value, variable)
        for name, variable in variables.items()
        if (value := os.environ.get(variable, "").strip())
    }


def _from_config(path: Path) -> Sourced:
    text = read_text(path)
    too_large = f"{path} has a value that is too large or too deeply nested. Remove it."
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}. {_toml_advice(text, error)}") from None
    except (RecursionError, ValueError):
        raise SetupError(too_large) from None
    if nests_too_deep(table):
        raise SetupError(too_large)
    check_format(path, written := table.pop("format", CONFIG_FORMAT), CONFIG_FORMAT)
    if str(written) != str(CONFIG_FORMAT):
        raise SetupError(f"{path} has format {written}. Write format = {CONFIG_FORMAT}.")
    if isinstance(table.get("target"), dict):
        raise SetupError(f"{path}: a target's table is headed [targets.NAME], and `target` only names one.")
    found = {key.replace("-", "_"): (value, f"{path}, {key}") for key, value in table.items()}
    return found | {"config": (path, "--config")}


def _toml_advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    number = re.search(r"line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    return next(
        (fix for pattern, fix in _TOML_HINTS.items() if re.search(pattern, line)), "Correct that line."
    )


def _filled_in(name: str, value: Any, where: str, folder: Path) -> tuple[Any, str]:
    """A value of the config, with its variables filled in and its path anchored."""
    value = expand(value, where, Variables({WORKSPACE: str(folder.absolute())}))
    if (
        name in _PATHS
        and isinstance(value, str)
        and value not in (NAMED_RUNS if name == "baseline" else ("last",))
    ):
        value = str(folder / user_path(value))
    return value, where
