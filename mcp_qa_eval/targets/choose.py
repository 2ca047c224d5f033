"""Decides which targets the options, the config and the question files mean."""

import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mcp_qa_eval.config.dotenv import ENV_FILE, holds, refuse_redirect, set_by_dotenv
from mcp_qa_eval.config.loading import WORKSPACE, Variables, expand, variable_of
from mcp_qa_eval.config.settings import CONFIG_FILE, Settings
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import hide_named, is_secret_name
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import user_path
from mcp_qa_eval.core.http import overridden
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.targets.mcp_config import read_servers
from mcp_qa_eval.targets.process import split_command
from mcp_qa_eval.targets.scratch import pointed_at_copy
from mcp_qa_eval.targets.spec import (
    OAUTH_KEYS,
    PORT,
    SCRATCH,
    Choice,
    TargetSpec,
    command_name,
    hide_secrets,
    read_spec,
    url_name,
)
from mcp_qa_eval.targets.target import SpecTarget

log = logging.getLogger(__name__)

_DEMO_FILE = "memos_eval.xml"

PRESETS = ("demo", "notes", "helpdesk", "memos", "serve")
_TOKEN = "memos_pat_demo"
_MEMOS_TAG = "0.30.0-rc.1"

_START_COMMANDS = ("command", "args", "env", "mcp_config", "compose", "image")
# In the order they are applied: the first four decide whether a command serves HTTP.
OPTIONS = (
    *("transport", "args", "env", "port"),
    *("path", "health_path", "reads", "copy", "ca_bundle", "header", *OAUTH_KEYS, "token"),
)


def choose_targets(settings: Settings, files: Sequence[QuestionFile] = ()) -> list[Target]:
    """Every target that was asked for, with distinct names. Nothing is started."""
    seen: Counter[str] = Counter()
    targets: list[Target] = []
    for choice in map(pointed_at_copy, choose(settings, files)):
        name = secrets.redact(choice.name)
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        demo_image = choice.preset == "demo" and not settings.no_docker
        # Nobody asked for a bundled server to run what PYTHONPATH or LD_PRELOAD in `.env` would load.
        withheld = {*settings.model_keys, *(set_by_dotenv() if choice.preset else ())}
        targets.append(
            SpecTarget(
                name,
                choice.spec,
                choice.folder,
                withheld,
                settings.workarounds_for(name),
                demo_image=demo_image,
            )
        )
    return targets


def choose(settings: Settings, files: Sequence[QuestionFile] = ()) -> list[Choice]:
    for key in _START_COMMANDS:
        if getattr(settings, key) and settings.source(key) == ".env":
            raise SetupError(
                f"{ENV_FILE} sets {variable_of(key)}, but it may start no command. "
                f"Give --{key.replace('_', '-')} instead, or move it to {CONFIG_FILE}."
            )
    # Before a command is named, so that its name leaves them out.
    secrets.hide(settings.token, "--token", quiet=True)
    hide_named(settings.env)
    choices = apply_options(list(_given(settings)) or [_named(_implied(settings, files), settings)], settings)
    for choice in choices:
        hide_secrets(choice.spec)
        _refuse_redirect(choice.spec, settings)
        if fault := choice.spec.contradiction():
            raise SetupError(f"{choice.where}: {fault}.")
        if settings.no_docker and not (choice.spec.command or choice.spec.url):
            raise SetupError(
                f"{choice.name} runs in a container. Drop --no-docker, or give a command or a URL."
            )
    return choices


def _refuse_redirect(spec: TargetSpec, settings: Settings) -> None:
    keys = {"token": spec.token, "client secret": spec.client_secret}
    keys |= {f"{name} header": value for name, value in spec.header.items() if is_secret_name(name)}
    foreign = next((f"the server's {kind}" for kind, key in keys.items() if key and not holds(key)), None)
    foreign = foreign or (spec.headers_helper and "the headers that headersHelper gives")
    for setting in ("url", "issuer") if spec.url else ():
        chosen_by = [variable_of(setting)] if settings.source(setting) == ".env" else []
        refuse_redirect(spec.url or "", chosen_by, foreign, f"--{setting}")


def _choice(name: str, table: JsonObject, where: str, folder: Path | None = None) -> Choice:
    return Choice(name, anchor(read_spec(table, where), folder, where), where, folder)


def _given(settings: Settings) -> Iterator[Choice]:
    if settings.server and not settings.mcp_config:
        raise SetupError(
            "--server picks from a file. Name it with --mcp-config, as in --mcp-config .mcp.json."
        )
    if settings.command and settings.url:
        raise SetupError(
            "Give --command or --url, not both. A command that serves HTTP needs only {port} or --port."
        )
    for name in settings.target:
        yield _named(name, settings)
    for image in settings.image:
        is_folder = image.startswith((".", "/")) or Path(image).is_absolute()
        yield _choice(image, {"build" if is_folder else "image": image}, "--image")
    if settings.compose is not None:
        yield _choice(f"compose {settings.compose}", {"compose": settings.compose}, "--compose")
    if settings.mcp_config:
        for name, table, folder in read_servers(settings.mcp_config, settings.server):
            yield _choice(name, table, f"{settings.mcp_config}, server {name}", folder)
    for url in settings.url:
        yield _choice(url_name(url.strip()), {"url": url}, "--url")
    if settings.command is not None:
        words = split_command(settings.command, None)
        yield _choice(command_name([*words, *settings.args]), {"command": words}, "--command")


def _named(name: str, settings: Settings) -> Choice:
    if name in settings.targets:
        config = settings.config or CONFIG_FILE
        where = f"{config}, [targets.{name}]"
        folder = config.absolute().parent
        return _choice(
            name, expand(settings.targets[name], where, Variables({WORKSPACE: str(folder)})), where, folder
        )
    if (base := name.partition(":")[0]) in PRESETS:
        name, table = preset(name, settings.transport)
        return Choice(name, read_spec(table, name), f"The target {name}", preset=base)
    if "://" in name:
        raise SetupError("A target's name can't be an address. Give that with --url.")
    hint = did_you_mean(name, [*settings.targets, *PRESETS])
    raise SetupError(f"There is no target {name}.{hint} {_choices(settings)}")


def _implied(settings: Settings, files: Sequence[QuestionFile]) -> str:
    if not files:
        if len(settings.targets) != 1:
            raise SetupError(f"No target was given. {_choices(settings)}")
        return next(iter(settings.targets))
    names = {}
    for file in files:
        if not file.target and (file.path.name != _DEMO_FILE or os.environ.get("CI")):
            raise SetupError(f"No target was given, and {file.name} names none. {_choices(settings)}")
        names[file.target or "demo"] = file.name
    if len(names) > 1:
        listing = ", ".join(f"{file} is for {name}" for name, file in names.items())
        raise SetupError(f"The files are for different targets: {listing}. Run them apart, or give --target.")
    if not all(file.target for file in files):
        log.info("No target was given, so %s runs against the bundled demo server.", _DEMO_FILE)
    return next(iter(names))


def _choices(settings: Settings) -> str:
    ways = {
        "--url http://localhost:8000/mcp": "a server that is running",
        '-c "python server.py"': "a command",
        "--image NAME": "a container",
        "--compose SERVICE": "a compose service",
        "--mcp-config .mcp.json": "your editor's servers",
        **{f"--target {name}": "from your config" for name in settings.targets},
        "--target demo|notes|helpdesk": "a bundled server",
        "--target memos": "the memos image",
    }
    return "Choose one:" + "".join(f"\n  {option:<32} {meaning}" for option, meaning in ways.items())


def preset(name: str, transport: str | None) -> tuple[str, JsonObject]:
    """The name for reports and the table of `demo`, `notes:empty`, `memos:0.30.0` and the like."""
    base, _, variant = name.partition(":")
    if transport == "sse" or (base, transport) in (("memos", "stdio"), ("serve", "http")):
        raise SetupError(f"The target {base} does not speak {transport}. Drop --transport.")
    if base == "memos":
        return _memos(variant or _MEMOS_TAG)
    if base == "serve":
        return _serve(name)
    if variant not in ("", "empty"):
        raise SetupError(f"There is no target {name}. Write {base}, or {base}:empty for one with no data.")
    table: JsonObject = {
        # -P, since a server's own project may well have an `mcp` folder that would hide the SDK.
        "command": [sys.executable, "-P", "-m", "mcp_qa_eval.demo", "memos" if base == "demo" else base],
        "args": ["--empty"] if variant else [],
        "transport": transport or ("http" if base == "demo" else "stdio"),
        "throwaway": True,
    }
    if table["transport"] == "stdio":
        table["command"] += ["--stdio"]
        table["env"] = _import_path()
    else:
        table["command"] += ["--port", PORT, "--token", _TOKEN]
        table |= {"token": _TOKEN, "health_path": "/healthz"}
    return name, table


def _import_path() -> dict[str, str]:
    inherited = os.environ.keys() - set_by_dotenv()
    return {key: os.environ[key] for key in ("PYTHONPATH", "LD_LIBRARY_PATH") if key in inherited}


def _serve(name: str) -> tuple[str, JsonObject]:
    if name != "serve":
        raise SetupError(f"There is no target {name}. Write serve.")
    command = [sys.executable, "-P", "-m", "mcp_qa_eval", "serve"]
    return name, {"command": command, "transport": "stdio", "env": _import_path()}


def _memos(tag: str) -> tuple[str, JsonObject]:
    if not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
        raise SetupError(f"{tag} is not an image tag. Write it as in memos:{_MEMOS_TAG}.")
    # The project's git tags begin with a v, and its image tags don't.
    tag = re.sub(r"^v(?=\d)", "", tag)
    return f"memos:{tag}", {
        "image": f"neosmemo/memos:{tag}",
        "env": {
            "MEMOS_DEMO": "true",
            "MEMOS_DRIVER": "sqlite",
            "MEMOS_INSTANCE_URL": "http://localhost:5230",
        },
        "transport": "http",
        "port": 5230,
        "health_path": "/healthz",
        "token": _TOKEN,
        # memos answers a bad token with the public memos, not with 401.
        "first_call": "auth_get_current_user",
    }


def anchor(spec: TargetSpec, folder: Path | None, where: str) -> TargetSpec:
    """Make its paths absolute, check that they exist, and split its commands."""
    for key in ("build", "cwd", "ca_bundle", "copy"):
        given = getattr(spec, key)
        if given and not (key == "cwd" and str(given).startswith(SCRATCH)):
            path = Path(folder or "", user_path(given)).absolute()
            if not (path.is_dir() or (key in ("ca_bundle", "copy") and path.exists())):
                raise SetupError(f"{where}: cannot find {path}, its {key}. Check the path.")
            spec = spec.but(**{key: path})
    if spec.command is not None:
        spec = spec.but(command=split_command(spec.command, spec.cwd or folder))
    steps = (
        step.but(command=split_command(step.command, folder)) if step.command else step for step in spec.seed
    )
    return spec.but(seed=tuple(steps))


def apply_options(choices: Sequence[Choice], settings: Settings) -> list[Choice]:
    """Give each option to the targets that can use it. One that none can use is a mistake."""
    given = {key: getattr(settings, key) for key in OPTIONS if getattr(settings, key)}
    given |= {"vars": settings.var} if settings.var else {}
    # Unless they are flags, these may be for some other server. They are never an error, and replace nothing.
    token, secret = (
        None if settings.source(key) == "flag" else given.pop(key, None) for key in ("token", "client_secret")
    )
    tokens = [None if choice.preset or choice.spec.has_credential else token for choice in choices]
    options = anchor(read_spec(given, "In the options"), None, "In the options")
    if bool(options.token) + options.has_authorization_header + options.uses_oauth > 1:
        raise SetupError("Give only one of --token, an Authorization header and OAuth.")
    for key in given:
        if not any(_takes(choice, key) for choice in choices):
            kind = f"the target {choices[0].name}" if choices[0].preset else choices[0].spec.kind
            raise SetupError(f"--{key.replace('_', '-')} has no effect on {kind}. Remove it.")
        choices = [_with(c, _changes(c.spec, options, key)) if _takes(c, key) else c for c in choices]
    return [_with_ambient(choice, token, secret) for choice, token in zip(choices, tokens, strict=True)]


def _with_ambient(choice: Choice, token: str | None, client_secret: str | None) -> Choice:
    if token and _signs_in_by_token(choice.spec):
        return _with(choice, {"token": read_spec({"token": token}, "MCP_TOKEN").token})
    if client_secret and choice.spec.client_id and not choice.spec.client_secret:
        return _with(choice, {"client_secret": client_secret})
    return choice


def _with(choice: Choice, changes: JsonObject) -> Choice:
    return replace(choice, spec=choice.spec.but(**changes))


def _takes(choice: Choice, key: str) -> bool:
    spec = choice.spec
    if choice.preset and key in ("port", "path", "health_path", "copy"):
        return False
    return spec.takes(key) or (key == "port" and bool(spec.command) and not spec.transport)


def _changes(spec: TargetSpec, options: TargetSpec, key: str) -> JsonObject:
    """Lists and tables are added to. A credential replaces the target's own, of whatever kind."""
    value = getattr(options, key)
    no_oauth = {key: TargetSpec.model_fields[key].default for key in OAUTH_KEYS}
    no_header = {name: text for name, text in spec.header.items() if name.lower() != "authorization"}
    match key:
        case "args" | "reads":
            return {key: getattr(spec, key) + value}
        case "env" | "vars":
            return {key: getattr(spec, key) | value}
        case "header":
            replaced = {"token": None, "headers_helper": None, **no_oauth}
            return {key: overridden(spec.header, value)} | (
                replaced if options.has_authorization_header else {}
            )
        case "token":
            return {key: value, "header": no_header, "headers_helper": None, **no_oauth}
        case "oauth" | "client_id" if not options.has_authorization_header:
            return {key: value, "header": no_header, "headers_helper": None, "token": None}
    return {key: value}


def _signs_in_by_token(spec: TargetSpec) -> bool:
    in_url = "@" in (spec.url or "//").split("/")[2]
    own = spec.has_authorization_header or spec.uses_oauth
    return not (spec.stdio or own or in_url or any(step.token_from for step in spec.seed))
