"""Lays new wording over a server's tool and argument descriptions."""

import copy
import json
import tomllib
from pathlib import Path
from typing import Any

from mcp_qa_eval.client.wrappers import Wrapper
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text
from mcp_qa_eval.core.json_values import JsonObject, resolve_ref
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.core.tools import Server, Tool, Toolbox
from mcp_qa_eval.core.validation import Frozen, check_format

FORMAT = 1


class Wording(Frozen):
    description: str | None = None
    arguments: dict[str, str] = {}
    """By name; `filter.tag` reaches into an object, or into an array of objects."""


class Overlay(Frozen):
    tools: dict[str, Wording]


class Described(Wrapper):
    def __init__(self, inner: Toolbox, overlay: Overlay) -> None:
        super().__init__(inner)
        names = [tool.name for tool in inner.server.tools]
        for name in overlay.tools:
            if name not in names:
                hint = did_you_mean(name, names) or " The `tools` command lists those that it has."
                raise SetupError(f"--describe names the tool {name}, which the server lacks.{hint}")
        self._reworded = {
            tool.name: _reword(tool, overlay.tools[tool.name])
            for tool in inner.server.tools
            if tool.name in overlay.tools
        }

    @property
    def server(self) -> Server:
        server = self.inner.server
        return server.but(tools=tuple(self._reworded.get(tool.name, tool) for tool in server.tools))


def _reword(tool: Tool, wording: Wording) -> Tool:
    schema = copy.deepcopy(tool.input_schema)
    arguments = _arguments(schema)
    for name, text in wording.arguments.items():
        if name not in arguments:
            hint = did_you_mean(name, arguments) or f" It has: {', '.join(arguments) or 'none'}."
            raise SetupError(f"--describe names the argument {name}, which {tool.name} lacks.{hint}")
        arguments[name]["description"] = text
    description = tool.description if wording.description is None else wording.description
    return tool.but(description=description, input_schema=schema)


def _arguments(root: JsonObject) -> dict[str, JsonObject]:
    """The schema of every argument, by dotted path. A shared definition goes by the first path to it."""
    found: dict[str, JsonObject] = {}
    seen: set[int] = set()
    queue: list[tuple[str, Any]] = [("", root)]
    for prefix, schema in queue:
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        if isinstance(properties := schema.get("properties"), dict):
            for name, inner in properties.items():
                if isinstance(inner, dict):
                    found.setdefault(prefix + name, inner)
                    queue.append((f"{prefix}{name}.", inner))
        queue.append((prefix, schema.get("items")))
        if "$ref" in schema:
            queue.append((prefix, resolve_ref(schema["$ref"], root)))
        for keyword in ("anyOf", "oneOf", "allOf"):
            if isinstance(branches := schema.get(keyword), list):
                queue += [(prefix, branch) for branch in branches]
    return found


def load_descriptions(path: Path) -> Overlay:
    """Read a YAML, JSON or TOML file of descriptions, with the tools under `tools` or at its top."""
    data = _parse(path)
    if isinstance(data, dict):
        data = _tools_of(data, path)
    if not isinstance(data, dict) or not data:
        raise SetupError(f"{path} describes no tool. Under `tools`, give each tool's name and its new text.")
    return Overlay(tools={str(name): _wording(entry, f"{path}: {name}") for name, entry in data.items()})


def _tools_of(data: dict[Any, Any], path: Path) -> Any:
    # A tool may itself be called "format" or "tools", so each key is judged by its value.
    if str(data.get("format")).isdecimal():
        check_format(path, data.pop("format"), FORMAT)
    tools = data.get("tools")
    if not isinstance(tools, dict) or (len(data) > 1 and tools.keys() <= Wording.model_fields.keys()):
        return data
    if stray := [key for key in data if key != "tools"]:
        raise SetupError(f"{path} has {stray[0]} beside `tools`. Move it under `tools`, or remove it.")
    return tools


def _parse(path: Path) -> Any:
    import yaml

    text = read_text(path)
    try:
        match path.suffix.lower():
            case ".toml":
                return tomllib.loads(text)
            case ".json":
                return json.loads(text)
        return yaml.safe_load(text)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise SetupError(f"Cannot read {path}: {shorten(str(error), 300)}. Fix its syntax.") from error


def _wording(entry: Any, where: str) -> Wording:
    if isinstance(entry, str):
        return Wording(description=entry)
    if not isinstance(entry, dict):
        raise SetupError(f"{where} must be text, or have `description` and `arguments`.")
    for key in entry:
        if key not in Wording.model_fields:
            hint = did_you_mean(str(key), Wording.model_fields) or " Use description and arguments."
            raise SetupError(f"{where} has the unknown key {key}.{hint}")
    description, arguments = entry.get("description"), entry.get("arguments") or {}
    if not isinstance(description, str | None):
        raise SetupError(f"{where}: `description` must be text. Put it in quotes.")
    if not isinstance(arguments, dict) or not all(isinstance(text, str) for text in arguments.values()):
        raise SetupError(f"{where}: `arguments` must map each argument's name to text.")
    return Wording(description=description, arguments={str(name): text for name, text in arguments.items()})


def described(toolbox: Toolbox, overlay: Overlay | None) -> Toolbox:
    return Described(toolbox, overlay) if overlay else toolbox
