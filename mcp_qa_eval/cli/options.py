"""The flags that stand for settings, and the decorator that gives a command some of them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperArgument


class Flag(NamedTuple):
    """Values stay text here, since the settings check them the same way wherever they come from."""

    setting: str
    metavar: str | None
    """None for a switch."""
    help: str
    short: str | None = None
    many: bool = False


FLAGS: dict[str, tuple[Flag, ...]] = {
    "Target": (
        Flag("target", "NAME", "A target from the config, or demo, notes, helpdesk or memos.", many=True),
        Flag("image", "IMAGE", "A container image, or a ./folder to build.", many=True),
        Flag("compose", "SERVICE", "A compose service: SERVICE, FILE or FILE:SERVICE."),
        Flag("mcp_config", "FILE", "The .mcp.json of Claude Code, Claude Desktop, Cursor or VS Code."),
        Flag("server", "NAME", "Which server of --mcp-config.", many=True),
        Flag("url", "URL", "A server that is running.", "-u", many=True),
        Flag("command", "COMMAND", "A command that starts the server.", "-c"),
        Flag(
            "args", "ARG...", "Its arguments. Write -a=-y for one that begins with a dash.", "-a", many=True
        ),
        Flag("env", "NAME=VALUE...", "The environment of a command or container.", "-e", many=True),
        Flag("transport", "KIND", "stdio, http or sse. Inferred if not given.", "-t"),
        Flag("port", "PORT", "Where a container or command listens."),
        Flag("path", "PATH", "Its MCP path, if not /mcp."),
        Flag("health_path", "PATH", "Its path that answers once it is ready."),
        Flag("no_docker", None, "Run the bundled target as a child process."),
        Flag("config", "FILE", "The config, if not mcp-qa-eval.toml."),
    ),
    "Signing in": (
        Flag("token", "TOKEN", "A bearer token. Or set MCP_TOKEN."),
        Flag("header", "'NAME: VALUE'...", "HTTP headers.", "-H", many=True),
        Flag("oauth", None, "Sign in through a browser."),
        Flag("client_id", "ID", "An OAuth client's id."),
        Flag("client_secret", "SECRET", "Its secret, for client credentials. Or set MCP_CLIENT_SECRET."),
        Flag("issuer", "URL", "The authorization server that issued them."),
        Flag("scope", "SCOPE", "An OAuth scope.", many=True),
        Flag("ca_bundle", "FILE", "A private CA's certificates."),
    ),
    "Tools": (
        Flag("tool_timeout", "SECONDS", "How long a call may take. Default: 60."),
        Flag("allow_tool", "GLOB", "Run these tools too, though they are not marked read-only.", many=True),
        Flag("allow_writes", None, "Allow declared writes to a server that is not a throwaway."),
        Flag("describe", "FILE", "Overlay tool and argument descriptions."),
    ),
    "Model": (
        Flag("model", "MODEL", "claude-… or PROVIDER:NAME. Default: claude-sonnet-5-5.", "-m", many=True),
        Flag("base_url", "URL", "The model's API, such as an OpenAI-compatible server."),
        Flag("no_model", None, "Let no model take part: answer by the proofs."),
        Flag("effort", "LEVEL", "How hard the model thinks: low, medium, high, xhigh or max."),
        Flag("max_tokens", "N", "The limit on one reply. Default: 16000."),
        Flag("no_cache", None, "Turn prompt caching off."),
        Flag("judge", "MODEL", "The model that grades rubrics."),
    ),
    "Agent": (
        Flag("system_prompt", "FILE", "Your own system prompt."),
        Flag("max_steps", "N", "The most replies in a trial. Default: 20."),
        Flag("max_result_chars", "N", "Longer tool results are cut. Default: 100000."),
        Flag("defence", "NAME", "mark-data, allow-list, mask or ask.", many=True),
        Flag("skills", "FOLDER", "The Agent Skills that intents choose among, and that cases load."),
        Flag("each_defence", None, "Run undefended, and with each defence alone, and compare."),
    ),
    "Run": (
        Flag("only", "ID", "Only the questions with this id or category.", many=True),
        Flag(
            "match", "KIND", "exact (default), ignore-case, number, boolean, list, contains, regex, one-of."
        ),
        Flag("repeat", "N", "Trials for each question. Default: 1."),
        Flag("concurrency", "N", "Trials at once. Default: 10.", "-j"),
        Flag("shard", "I/N", "Run only the Ith of N shares of the trials."),
        Flag("budget", "DOLLARS", "Stop, resumably, rather than spend more."),
        Flag("no_verify", None, "Don't check the pinned answers first."),
        Flag("pin", None, "Keep the evidence for the passed questions in FILE.lock."),
        Flag("log", "FILE", "The run log. Default: a new one under .mcp-qa-eval/."),
        Flag("resume", "RUN", "Add the missing and errored trials to this log, or to last."),
        Flag("replay", "RUN", "Reuse this run's trials wherever the server still answers the same."),
    ),
    "Gate": (
        Flag("min_score", "SHARE", "Pass at this score or above: 0.9 or 90%."),
        Flag("baseline", "RUN", "Pass unless the score drops from this run or saved baseline."),
        Flag("max_drop", "SHARE", "By more than this. Default: 5%."),
        Flag("min_held_out", "SHARE", "Pass if this share of the held-out intents does."),
    ),
}
SERVER = ("Target", "Signing in", "tool_timeout")

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE...", help="Question files, or folders of them.", show_default=False),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.", rich_help_panel="Output")]
Outputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write a report too: .md, .html, .xml (JUnit) or .json. Repeatable.",
        rich_help_panel="Output",
    ),
]


def _parameter(flag: Flag, panel: str) -> inspect.Parameter:
    names = filter(None, ("--" + flag.setting.replace("_", "-"), flag.short))
    option = typer.Option(*names, metavar=flag.metavar, help=flag.help, rich_help_panel=panel)
    kind: Any = bool if flag.metavar is None else list[str] if flag.many else str
    return inspect.Parameter(
        flag.setting, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def with_settings(*wanted: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add these flags, named by panel or by setting, and pass the command its `settings`."""
    added = [
        _parameter(flag, panel)
        for panel, flags in FLAGS.items()
        for flag in flags
        if panel in wanted or flag.setting in wanted
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_flags(**given: Any) -> None:
            from mcp_qa_eval.config.loading import load_settings

            flags = {parameter.name: given.pop(parameter.name) for parameter in added}
            command(settings=load_settings(**flags), **given)

        own = [p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(command).parameters.values()]
        parameters = [*added, *(parameter for parameter in own if parameter.name != "settings")]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


class PlainHelp:
    """For a command or a group: help shows no `<bool>` beside a switch, or `<str>` beside an argument."""

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument) or parameter.is_flag:
                parameter.display_type_rich = lambda ctx: None
        super().format_help(ctx, formatter)  # type: ignore[misc]
