"""Completes a target's description: its paths, and the options that were given beside it."""

import os
from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.settings import TargetSettings
from mcp_qa_eval.targets.command_line import split_command
from mcp_qa_eval.targets.spec import OAUTH_KEYS, TargetSpec, read_spec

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
    if spec.command:
        spec = spec.but(command=split_command(spec.command, spec.cwd or folder))
    steps = (
        step.but(command=split_command(step.command, folder)) if step.command else step for step in spec.seed
    )
    return spec.but(seed=tuple(steps))


def token_is_ambient(settings: TargetSettings) -> bool:
    return bool(settings.token) and (settings.token or "").strip() == os.environ.get("MCP_TOKEN", "").strip()


def apply_options(chosen: Sequence[tuple[TargetSpec, bool]], settings: TargetSettings) -> list[TargetSpec]:
    """Give each option to the targets that can use it. Each target comes with whether it is a preset."""
    ambient = token_is_ambient(settings)
    given = {key: getattr(settings, key) for key in OPTIONS if getattr(settings, key)}
    options = anchor(read_spec(given, "In the options"), None, "In the options")
    if ambient:
        del given["token"]
    specs = [spec for spec, _ in chosen]
    for key in given:
        if not any(_takes(spec, key) for spec in specs):
            raise SetupError(f"--{key.replace('_', '-')} has no effect on {specs[0].kind}. Remove it.")
        specs = [spec.but(**_changes(spec, options, key)) if _takes(spec, key) else spec for spec in specs]
        if key == "token" and (options.has_authorization_header or options.uses_oauth):
            raise SetupError("Give only one of --token, an Authorization header and OAuth.")
    if ambient:
        return [
            spec.but(token=options.token) if not is_preset and _lacks_credentials(spec) else spec
            for spec, (_, is_preset) in zip(specs, chosen, strict=True)
        ]
    return specs


def _takes(spec: TargetSpec, key: str) -> bool:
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


def _lacks_credentials(spec: TargetSpec) -> bool:
    in_url = "@" in (spec.url or "//").split("/")[2]
    return not (spec.stdio or spec.token or spec.has_authorization_header or spec.uses_oauth or in_url)
