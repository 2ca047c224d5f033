"""Lets `-a`, `-e` and `-H` take several values, as they do for the mcp-builder script."""

import re
from collections.abc import Collection
from itertools import islice
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption

_LONG = {"-a": "--args", "-e": "--env", "-H": "--header", "--headers": "--header"}
_LONG |= {long: long for long in _LONG.values()}


def _is_option(word: str) -> bool:
    return re.fullmatch(r"--|--?[A-Za-z][\w-]*(=.*)?", word, re.DOTALL) is not None


def spread(words: list[str], *, take_a_value: Collection[str], needs_argument: bool) -> list[str]:
    """`-a x y` becomes `--args=x --args=y`. If that leaves no argument, the last such value is it."""
    spread: list[str] = []
    collecting: str | None = None
    last_value: int | None = None
    has_argument = False
    rest = iter(words)
    for word in rest:
        name, attached, value = word.partition("=")
        if word == "--":
            spread += [word, *rest]
            has_argument = True
        elif not _is_option(word):
            if collecting:
                last_value = len(spread)
                spread.append(f"{collecting}={word}")
            else:
                has_argument = True
                spread.append(word)
        elif collecting := _LONG.get(name):
            spread += [f"{collecting}={value}"] if attached else []
        elif name in take_a_value:
            spread += [name, value] if attached else [name, *islice(rest, 1)]
        else:
            spread.append(word)
    if needs_argument and not has_argument and last_value is not None:
        spread[last_value] = spread[last_value].partition("=")[2]
    return spread


class ManyValuesCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [param for param in self.params if isinstance(param, TyperOption)]
        valued = {name for option in options if not option.is_flag for name in option.opts}
        if "--args" in valued and not ctx.resilient_parsing:
            required = any(isinstance(param, TyperArgument) and param.required for param in self.params)
            args = spread(args, take_a_value=valued, needs_argument=required)
        return super().parse_args(ctx, args)
