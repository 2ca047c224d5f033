"""Completes a target's description: its paths, and the options that were given beside it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.settings import TargetSettings
from mcp_qa_eval.targets.command_line import split_command
from mcp_qa_eval.targets.spec import OAUTH_KEYS, Choice, TargetSpec, read_spec

# In the order they are applied: the first four decide whether a command serves HTTP.
OPTIONS = (
    *("transport", "args", "env", "port"),
    *("path", "health_path", "ca_bundle", "header", *OAUTH_KEYS, "token"),
)


def anchor(spec: TargetSpec, folder: Path | None, where: str) -> TargetSpec:
    """Make its paths absolute, check that they exist, and split its commands."""
    for key, exists in (("build", os.path.isdir), ("cwd", os.path.isdir), ("ca_bundle", os.path.exists)):
        if given := getattr(spec, key):
            path = Path(folder or "", os.path.expanduser(given)).absolute()  # noqa: PTH111
            if not exists(path):
                raise SetupError(f"{where}: cannot find {path}, its {key}. Check the path.")
            spec = spec.but(**{key: path})
    if spec.command is not None:
        spec = spec.but(command=split_command(spec.command, spec.cwd or folder))
    steps = (
        step.but(command=split_command(step.command, folder)) if step.command else step for step in spec.seed
    )
    return spec.but(seed=tuple(steps))


def apply_options(choices: Sequence[Choice], settings: TargetSettings) -> list[Choice]:
    """Give each option to the targets that can use it. One that none can use is a mistake."""
    given = {key: getattr(settings, key) for key in OPTIONS if getattr(settings, key)}
    # These may have been set for some other server, so they are never an error, and never reach a preset.
    token = given.pop("token") if _is_ambient(settings.token, "MCP_TOKEN") else None
    secret = given.pop("client_secret") if _is_ambient(settings.client_secret, "MCP_CLIENT_SECRET") else None
    options = anchor(read_spec(given, "In the options"), None, "In the options")
    if bool(options.token) + options.has_authorization_header + options.uses_oauth > 1:
        raise SetupError("Give only one of --token, an Authorization header and OAuth.")
    for key in given:
        if not any(_takes(choice, key) for choice in choices):
            kind = f"the target {choices[0].name}" if choices[0].preset else choices[0].spec.kind
            raise SetupError(f"--{key.replace('_', '-')} has no effect on {kind}. Remove it.")
        choices = [_with(c, _changes(c.spec, options, key)) if _takes(c, key) else c for c in choices]
    return [_with_ambient(choice, token, secret) for choice in choices]


def _is_ambient(value: str | None, variable: str) -> bool:
    return bool(value and value.strip() == os.environ.get(variable, "").strip())


def _with_ambient(choice: Choice, token: str | None, client_secret: str | None) -> Choice:
    if token and not choice.preset and _signs_in_by_token(choice.spec):
        return _with(choice, {"token": read_spec({"token": token}, "MCP_TOKEN").token})
    if client_secret and choice.spec.client_id:
        return _with(choice, {"client_secret": client_secret})
    return choice


def _with(choice: Choice, changes: JsonObject) -> Choice:
    return replace(choice, spec=choice.spec.but(**changes))


def _takes(choice: Choice, key: str) -> bool:
    spec = choice.spec
    if choice.preset and key in ("port", "path", "health_path"):
        return False
    return spec.takes(key) or (key == "port" and bool(spec.command) and not spec.transport)


def _changes(spec: TargetSpec, options: TargetSpec, key: str) -> JsonObject:
    """Lists and tables are added to. A credential replaces the target's own, of whatever kind."""
    value = getattr(options, key)
    no_oauth = {key: TargetSpec.model_fields[key].default for key in OAUTH_KEYS}
    no_header = {name: text for name, text in spec.header.items() if name.lower() != "authorization"}
    match key:
        case "args":
            return {key: spec.args + value}
        case "env":
            return {key: spec.env | value}
        case "header":
            replaced = set(map(str.lower, value))
            header = {
                name: text for name, text in spec.header.items() if name.lower() not in replaced
            } | value
            return {key: header} | ({"token": None, **no_oauth} if options.has_authorization_header else {})
        case "token":
            return {key: value, "header": no_header, **no_oauth}
        case "oauth" | "client_id" if not options.has_authorization_header:
            return {key: value, "header": no_header, "token": None}
    return {key: value}


def _signs_in_by_token(spec: TargetSpec) -> bool:
    in_url = "@" in (spec.url or "//").split("/")[2]
    own = spec.has_authorization_header or spec.uses_oauth
    return not (spec.stdio or own or in_url or any(step.token_from for step in spec.seed))
