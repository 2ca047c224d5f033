"""Lays new wording over a server's tool and argument descriptions."""

import copy
import json
import tomllib
from pathlib import Path
from typing import Any

from mcp_qa_eval.client.wrappers import Wrapper
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text, write_whole
from mcp_qa_eval.core.json_values import JsonObject, resolve_ref
from mcp_qa_eval.core.outputs import check_output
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

    def over(self, base: "Overlay | None") -> "Overlay":
        tools = dict(base.tools) if base else {}
        for name, new in self.tools.items():
            old = tools.get(name, Wording())
            description = old.description if new.description is None else new.description
            tools[name] = Wording(description=description, arguments=old.arguments | new.arguments)
        return Overlay(tools=tools)


class Described(Wrapper):
    def __init__(self, inner: Toolbox, overlay: Overlay) -> None:
        super().__init__(inner)
        tools = reworded(inner.server, overlay, "--describe").tools
        self._reworded = {tool.name: tool for tool in tools if tool.name in overlay.tools}

    @property
    def server(self) -> Server:
        server = self.inner.server
        return server.but(tools=tuple(self._reworded.get(tool.name, tool) for tool in server.tools))


def reworded(server: Server, overlay: Overlay, where: str) -> Server:
    """Raises `SetupError`, which begins with `where`, if the overlay names what the server lacks."""
    names = [tool.name for tool in server.tools]
    for name in overlay.tools:
        if name not in names:
            hint = did_you_mean(name, names) or f" It has: {shorten(', '.join(names), 400)}"
            raise SetupError(f"{where} names the tool {name}, which the server lacks.{hint}")
    tools = (
        _reword(each, overlay.tools[each.name], where) if each.name in overlay.tools else each
        for each in server.tools
    )
    return server.but(tools=tuple(tools))


def _reword(tool: Tool, wording: Wording, where: str) -> Tool:
    schema = copy.deepcopy(tool.input_schema)
    arguments = _arguments(schema)
    for name, text in wording.arguments.items():
        if name not in arguments:
            hint = did_you_mean(name, arguments) or f" It has: {', '.join(arguments) or 'none'}."
            raise SetupError(f"{where} names the argument {name}, which {tool.name} lacks.{hint}")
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
    """From a YAML, JSON or TOML file."""
    return read_overlay(_parse(path), path)


def read_overlay(data: Any, path: Path | str) -> Overlay:
    """With the tools under `tools`, or at its top."""
    if isinstance(data, dict):
        data = _tools_of(data, path)
    if not isinstance(data, dict) or not data:
        raise SetupError(f"{path} describes no tool. Under `tools`, give each tool's name and its new text.")
    return Overlay(tools={str(name): _wording(entry, f"{path}: {name}") for name, entry in data.items()})


def _tools_of(data: dict[Any, Any], path: Path | str) -> Any:
    # A tool may itself be called "format" or "tools", so each key is judged by its value.
    if str(data.get("format")).isdecimal():
        check_format(path, data["format"], FORMAT)
        data = {key: value for key, value in data.items() if key != "format"}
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


def check_overlay_path(path: Path) -> None:
    check_output(path, "description overlay", r'[{\s"]*format"? ?[:=] ?\d+,?\s+["\[]?tools\b')


def write_overlay(overlay: Overlay, path: Path) -> None:
    """In the format that `load_descriptions` takes its name for."""
    import tomlkit
    import yaml

    check_overlay_path(path)
    data = {"format": FORMAT} | overlay.model_dump(exclude_defaults=True)
    match path.suffix.lower():
        case ".toml":
            text = tomlkit.dumps(data)
        case ".json":
            text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
        case _:
            text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=110)
    write_whole(path, text)


def described(toolbox: Toolbox, overlay: Overlay | None) -> Toolbox:
    return Described(toolbox, overlay) if overlay else toolbox
