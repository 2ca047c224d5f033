"""Reads an editor's list of servers as that editor does."""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from mcp_qa_eval.config.dotenv import read_variables
from mcp_qa_eval.config.loading import WORKSPACE, Variables, expand
from mcp_qa_eval.core.credentials import hide_named
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text, user_path
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import did_you_mean


@dataclass(frozen=True)
class Dialect:
    editor: str
    files: tuple[str, ...]
    """Globs for the end of its files' paths."""
    up: int | None = 0
    """How many folders above the file's own its servers run. None is the current folder."""
    follows_user: bool = False
    """Servers that are listed in the home folder run in the current one."""
    references: bool = True
    """It fills in `${NAME}`."""
    bare_variables: bool = False
    """It fills in `$NAME` too, if that is set."""
    tilde: bool = False
    """A leading `~` of an argument is the home folder."""


DIALECTS = (
    Dialect("Codex", (".codex/*.toml",), up=1, follows_user=True, references=False),
    Dialect("Codex", ("*.toml",), references=False),
    Dialect("Claude Code", (".claude.json",), follows_user=True),
    Dialect("Claude Desktop", ("claude_desktop_config.json",)),
    Dialect("Cursor", (".cursor/*",), up=1, follows_user=True, tilde=True),
    Dialect("VS Code", ("code*/user/*", "code*/user/profiles/*/*"), up=None, tilde=True),
    Dialect("VS Code", (".vscode/*",), up=1, tilde=True),
    Dialect("Gemini CLI", (".gemini/*",), up=1, follows_user=True, bare_variables=True),
    Dialect("Copilot CLI", (".copilot/*", ".github/mcp.json"), up=1, follows_user=True, bare_variables=True),
)
# Several editors read a .mcp.json, and a file under another name may be any editor's.
_ANY = Dialect("any editor", ("*",), bare_variables=True, tilde=True)

_LISTS = ("servers", "mcpServers", "mcp_servers", "mcp.servers", "settings.mcp.servers")
_KEYS = {
    **{key: key for key in ("command", "args", "env", "cwd", "url", "envFile")},
    **dict.fromkeys(("serverUrl", "httpUrl"), "url"),
    **dict.fromkeys(("headers", "http_headers"), "header"),
    **dict.fromkeys(("type", "transport"), "transport"),
    **dict.fromkeys(("includeTools", "enabled_tools", "tools"), "include_tools"),
    **dict.fromkeys(("excludeTools", "disabled_tools"), "exclude_tools"),
}
_OAUTH_KEYS = {
    "clientid": "client_id",
    "clientsecret": "client_secret",
    "scopes": "scope",
    "redirecturi": "redirect_uri",
}
_TRANSPORTS = {"local": "stdio", "streamablehttp": "http"}
# Their arguments are read again by a shell, which has its own variables and its own home.
_SHELLS = ("sh", "bash", "zsh", "dash", "fish", "cmd", "powershell", "pwsh", "ssh", "wsl")


def read_servers(path: Path, names: Sequence[str]) -> list[tuple[str, JsonObject, Path]]:
    """The chosen servers: each one's name, its table, and the folder that its paths are relative to."""
    place = path.absolute()
    spelt = PurePath(str(place).lower())
    dialect = next((each for each in DIALECTS if any(map(spelt.match, each.files))), _ANY)
    document = _parse(path)
    servers = _servers(document, _workspace(place, dialect))
    projects = [k for k, project in _object(document.get("projects")).items() if _at(project, "mcpServers")]
    if projects and not servers:
        raise SetupError(f"{path} lists servers only for other folders. Run in one: {', '.join(projects)}.")
    if not servers:
        keys = "[mcp_servers.NAME]" if _is_toml(path) else '"mcpServers" or "servers"'
        raise SetupError(f"{path} lists no servers. They go under {keys}.")
    enabled = [
        n
        for n, (entry, _) in servers.items()
        if not entry.get("disabled") and entry.get("enabled") is not False
    ]
    if not names and len(enabled) != 1:
        raise SetupError(f"Choose a server of {path} with --server: {', '.join(servers)}.")
    inputs = document.get("inputs") or _at(document, "mcp.inputs")
    prompts = [_object(item) for item in inputs] if isinstance(inputs, list) else []
    chosen = []
    for name in names or enabled:
        if name not in servers:
            hint = did_you_mean(name, servers)
            raise SetupError(f"{path} has no server {name}.{hint} It has: {', '.join(servers)}.")
        entry, folder = servers[name]
        table = _table(entry, f"{path}, server {name}", dialect, folder, prompts)
        chosen.append((name, table, folder))
    return chosen


def _object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = _object(value).get(key)
    return value


def _is_toml(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def _parse(path: Path) -> JsonObject:
    import pyjson5

    text = read_text(path)
    try:
        return tomllib.loads(text) if _is_toml(path) else _object(pyjson5.decode(text, maxdepth=100))
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except pyjson5.Json5Exception as error:
        offset = re.search(r"near (\d+)", str(error.args[0]))
        line = text.count("\n", 0, int(offset[1]) if offset else None) + 1
        deep = isinstance(error, pyjson5.Json5NestingTooDeep)
        fault = "is nested too deeply" if deep else "is not JSON"
        raise SetupError(f"{path} {fault}, at line {line}. Check the brackets, quotes and commas.") from None


def _workspace(file: Path, dialect: Dialect) -> Path:
    if dialect.up is None:
        return Path.cwd()
    folder = file.parents[dialect.up]
    return Path.cwd() if dialect.follows_user and folder == user_path("~") else folder


def _servers(document: JsonObject, workspace: Path) -> dict[str, tuple[JsonObject, Path]]:
    """Each entry, and the folder that it runs in."""
    lists = [(_at(document, key), workspace) for key in _LISTS]
    projects = {Path(folder): project for folder, project in _object(document.get("projects")).items()}
    for folder in reversed([Path.cwd(), *Path.cwd().parents]):
        lists.append((_at(projects.get(folder), "mcpServers"), folder))
    found = {
        name: (_object(entry), folder) for each, folder in lists for name, entry in _object(each).items()
    }
    # A Claude Code plugin lists its servers at the top.
    bare = (_object(document.get("mcp")) or document).items()
    return found or {
        name: (entry, workspace) for name, entry in bare if _object(entry).keys() & {"command", "url"}
    }


def _table(
    entry: JsonObject, where: str, dialect: Dialect, folder: Path, prompts: list[JsonObject]
) -> JsonObject:
    table = {
        ours: entry[key]
        for key, ours in _KEYS.items()
        if entry.get(key) not in (None, "", [], {}) or (ours == "include_tools" and key in entry)
    }
    if not table.keys() & {"command", "url"}:
        raise SetupError(f'{where}: it needs a "command" or a "url".')
    if not _are_names(table.get("include_tools")):
        table.pop("include_tools", None)  # A manifest describes its tools there.
    table |= _oauth(_object(entry.get("auth") or entry.get("oauth")))
    if dialect.references:
        table = _filled(table, where, dialect, _variables(folder, prompts, _object(entry.get("env"))))
    if kind := table.get("transport"):
        table["transport"] = _TRANSPORTS.get(re.sub(r"[_-]", "", str(kind).lower()), kind)
    env, env_file = table.pop("env", {}), table.pop("envFile", None)
    if "command" not in table:
        table = {key: value for key, value in table.items() if key not in ("args", "cwd")}
        return table | _credentials(entry, table.get("header", {}), where)
    if isinstance(env, dict):
        saved = read_variables(folder / user_path(str(env_file))) if env_file else {}
        env = {name: value for name, value in (_passed_on(entry) | saved | env).items() if value is not None}
    return {"transport": "stdio", **table, "env": env}


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _oauth(given: JsonObject) -> JsonObject:
    if given.get("enabled") is False:
        return {}
    plain = {key.lower().replace("_", ""): value for key, value in given.items()}
    if port := plain.get("callbackport"):
        plain.setdefault("redirecturi", f"http://localhost:{port}/callback")
    table = {ours: plain[key] for key, ours in _OAUTH_KEYS.items() if key in plain}
    return table | {"oauth": True} if table or given.get("enabled") else {}


def _variables(folder: Path, prompts: list[JsonObject], own_env: JsonObject) -> Variables:
    known = {
        **dict.fromkeys(
            (WORKSPACE, "workspaceRoot", "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"), str(folder)
        ),
        "workspaceFolderBasename": folder.name,
        "userHome": str(user_path("~")),
        **dict.fromkeys(("pathSeparator", "/"), os.sep),
        **{f"input:{prompt.get('id')}": str(prompt["default"]) for prompt in prompts if "default" in prompt},
    }
    passwords = [prompt.get("id", "") for prompt in prompts if prompt.get("password")]
    return Variables(known, passwords, left_alone=own_env, unset_env_is_empty=True)


def _filled(table: JsonObject, where: str, dialect: Dialect, variables: Variables) -> JsonObject:
    to_a_shell = dialect is _ANY and PurePath(str(table.get("command"))).stem.lower() in _SHELLS
    rest = {key: value for key, value in table.items() if key != "args"}
    filled: JsonObject = expand(rest, where, replace(variables, bare=dialect.bare_variables, left_alone=()))
    if "args" in table:
        args = expand(
            table["args"], where, replace(variables, bare=dialect.bare_variables and not to_a_shell)
        )
        at_home = dialect.tilde and not to_a_shell and isinstance(args, list)
        filled["args"] = [_at_home(word) for word in args] if at_home else args
    return filled


def _at_home(word: Any) -> Any:
    return str(user_path("~")) + word[1:] if isinstance(word, str) and re.match(r"~($|[/\\])", word) else word


def _passed_on(entry: JsonObject) -> dict[str, str]:
    """Codex names a variable, or gives a table with its name."""
    listed = entry.get("env_vars")
    names = [str(_object(each).get("name", each)) for each in listed] if isinstance(listed, list) else []
    return {name: os.environ[name] for name in names if name in os.environ}


def _credentials(entry: JsonObject, headers: Any, where: str) -> JsonObject:
    table: JsonObject = {}
    if helper := entry.get("headersHelper"):
        table["headers_helper"] = helper  # Its shell fills in its variables.
    if variable := entry.get("bearer_token_env_var"):
        table["token"] = os.environ.get(str(variable), "").strip()
        if not table["token"]:
            raise SetupError(
                f"{where}: its token, {variable}, is not set. Set it in the environment or in .env."
            )
    for header, variable in _object(entry.get("env_http_headers")).items():
        if value := os.environ.get(str(variable), "").strip():
            hide_named({str(variable): value})
            table["header"] = headers = _object(headers) | {header: value}
    return table
