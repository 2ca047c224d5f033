"""The flags that stand for settings, and the decorator that gives a command some of them."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperArgument

from mcp_qa_eval.config.settings import PANELS, Flag, Settings, flag_of
from mcp_qa_eval.core.errors import SetupError

FLAGS: dict[str, dict[str, Flag]] = {
    title: {
        name: note
        for name in inspect.get_annotations(group)
        if name in group.model_fields
        for note in group.model_fields[name].metadata
        if isinstance(note, Flag)
    }
    for title, group in PANELS.items()
}
"""By panel, then by the setting's name."""
SERVER = ("Target", "Signing in", "tool_timeout")

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE...", help="Question files, or folders of them.", show_default=False),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.", rich_help_panel="Output")]


def output_option(help: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=help, rich_help_panel="Output")


Outputs = Annotated[
    list[Path] | None, output_option("Write a report too: .md, .html, .xml (JUnit) or .json. Repeatable.")
]


def _parameter(name: str, flag: Flag, panel: str) -> inspect.Parameter:
    """Values stay text here, since the settings check them the same way wherever they come from."""
    default = Settings.model_fields[name].default
    text = f"{flag.help} Default: {default}." if type(default) is int else flag.help
    names = filter(None, (flag_of(name), flag.short))
    option = typer.Option(*names, metavar=flag.metavar, help=text, rich_help_panel=panel)
    kind: Any = bool if flag.metavar is None else list[str] if default in ((), {}) else str
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


_SIGN_OUT = inspect.Parameter(
    "sign_out",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool,
        typer.Option(
            "--sign-out", help="Only remove this server's kept sign-in.", rich_help_panel="Signing in"
        ),
    ],
)


def _sign_out(settings: Settings, *, as_json: bool) -> None:
    from mcp_qa_eval.cli.console import print_json
    from mcp_qa_eval.cli.interaction import complete
    from mcp_qa_eval.commands.tools import sign_out
    from mcp_qa_eval.results.listings import SignedOut

    complete(sign_out(settings))
    if as_json:
        print_json(SignedOut())


def with_settings(*wanted: str, lazily: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add these flags, named by panel or by setting, and pass the command its `settings`.

    With `lazily`, it gets a function that loads them.
    """
    added = [
        _parameter(name, flag, panel)
        for panel, flags in FLAGS.items()
        for name, flag in flags.items()
        if panel in wanted or name in wanted
    ]
    # No setting, since from a config or a variable it would end every run with status 0.
    actions = [_SIGN_OUT] if "Signing in" in wanted else []

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_flags(**given: Any) -> None:
            from mcp_qa_eval.config.loading import load_settings

            flags = {parameter.name: given.pop(parameter.name) for parameter in added}
            if given.pop(_SIGN_OUT.name, False):
                _sign_out(load_settings(**flags), as_json=given.get("as_json", False))
            else:
                load = functools.cache(functools.partial(load_settings, **flags))
                command(settings=load if lazily else load(), **given)

        own = [p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(command).parameters.values()]
        parameters = [*added, *actions, *(parameter for parameter in own if parameter.name != "settings")]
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


def read_arguments(text: str) -> dict[str, Any]:
    advice = """Give an object, in single quotes: '{"pageSize": 5}'"""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"The arguments are not JSON ({error}). {advice}") from None
    if not isinstance(arguments, dict):
        raise SetupError(f"The arguments are not a JSON object. {advice}")
    return arguments
