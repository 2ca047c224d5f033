"""Reads the server lists of Claude Code, Claude Desktop, Cursor and VS Code."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_qa_eval.config.dotenv import read_variables
from mcp_qa_eval.config.loading import WORKSPACE, expand
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text, user_path
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import did_you_mean

_KEYS = {
    **{key: key for key in ("command", "args", "env", "cwd", "url", "envFile")},
    "serverUrl": "url",
    "httpUrl": "url",
    "headers": "header",
    "type": "transport",
    "transport": "transport",
}
_OAUTH_KEYS = {"clientid": "client_id", "clientsecret": "client_secret", "scopes": "scope"}


def read_servers(path: Path, names: Sequence[str]) -> list[tuple[str, JsonObject, Path]]:
    """The chosen servers: each one's name, its table, and the folder that its paths are relative to."""
    document = _parse(path)
    section = _object(document.get("mcp")) or document
    servers = _servers(section)
    if not servers:
        raise SetupError(f'{path} lists no servers. They go under "mcpServers" or "servers".')
    enabled = [name for name, entry in servers.items() if not _object(entry).get("disabled")]
    if not names and len(enabled) != 1:
        raise SetupError(f"Choose a server of {path} with --server: {', '.join(servers)}.")
    for name in names:
        if name not in servers:
            hint = did_you_mean(name, servers)
            raise SetupError(f"{path} has no server {name}.{hint} It has: {', '.join(servers)}.")
    folder = path.absolute().parent
    workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
    inputs = section.get("inputs")
    prompts = [_object(item) for item in inputs] if isinstance(inputs, list) else []
    return [
        (name, _table(_object(servers[name]), f"{path}, server {name}", workspace, prompts), workspace)
        for name in names or enabled
    ]


def _object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _parse(path: Path) -> JsonObject:
    import pyjson5

    text = read_text(path)
    try:
        return _object(pyjson5.decode(text, maxdepth=100))
    except pyjson5.Json5Exception as error:
        offset = re.search(r"near (\d+)", str(error.args[0]))
        line = text.count("\n", 0, int(offset[1]) if offset else None) + 1
        deep = isinstance(error, pyjson5.Json5NestingTooDeep)
        fault = "is nested too deeply" if deep else "is not JSON"
        raise SetupError(f"{path} {fault}, at line {line}. Check the brackets, quotes and commas.") from None


def _servers(section: JsonObject) -> JsonObject:
    this_project = _object(_object(section.get("projects")).get(str(Path.cwd())))
    listed = (section.get("servers"), section.get("mcpServers"), this_project.get("mcpServers"))
    # A Claude Code plugin lists its servers at the top.
    bare = {name: entry for name, entry in section.items() if _object(entry).keys() & {"command", "url"}}
    return {name: entry for group in listed for name, entry in _object(group).items()} or bare


def _table(entry: JsonObject, where: str, workspace: Path, prompts: list[JsonObject]) -> JsonObject:
    table = {
        _KEYS[key]: value for key, value in entry.items() if key in _KEYS and value not in (None, "", [], {})
    }
    for key, value in _object(entry.get("auth") or entry.get("oauth")).items():
        if ours := _OAUTH_KEYS.get(key.lower().replace("_", "")):
            table |= {"oauth": True, ours: value}
    if not table.keys() & {"command", "url"}:
        raise SetupError(f'{where}: it needs a "command" or a "url".')
    known = {
        WORKSPACE: str(workspace),
        "workspaceRoot": str(workspace),
        "CLAUDE_PROJECT_DIR": str(workspace),
        "CLAUDE_PLUGIN_ROOT": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": str(user_path("~")),
        "pathSeparator": os.sep,
        "/": os.sep,
        **{f"input:{prompt.get('id')}": str(prompt["default"]) for prompt in prompts if "default" in prompt},
    }
    table = expand(
        table, where, known, [prompt.get("id", "") for prompt in prompts if prompt.get("password")]
    )
    if str(table.get("transport")).lower().startswith("streamable"):
        table["transport"] = "http"
    env, env_file = table.pop("env", {}), table.pop("envFile", None)
    if "command" not in table:
        return {key: value for key, value in table.items() if key not in ("args", "cwd")}
    if isinstance(env, dict):
        saved = read_variables(workspace / str(env_file)) if env_file else {}
        env = {name: value for name, value in (saved | env).items() if value is not None}
    return {**table, "env": env}
