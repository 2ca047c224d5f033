"""Lets `-a`, `-e` and `-H` take several values, as they do for the mcp-builder script."""

import os
import re
from collections.abc import Collection
from itertools import islice
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption

from mcp_qa_eval.cli.options import PlainHelp

_LONG = {"-a": "--args", "-e": "--env", "-H": "--header", "--headers": "--header"}
_LONG |= {long: long for long in _LONG.values()}
_PAIR_SIGNS = {"--env": "=", "--header": ":"}


def _is_option(word: str) -> bool:
    return re.fullmatch(r"--|--?[A-Za-z][\w-]*(=.*)?", word, re.DOTALL) is not None


def spread(words: list[str], *, take_a_value: Collection[str], needs_argument: bool) -> list[str]:
    """`-a x y` becomes `--args=x --args=y`. If that leaves no argument, it is among those values."""
    spread: list[str] = []
    collecting: str | None = None
    values: list[int] = []
    has_argument = False
    rest = iter(words)
    for word in rest:
        name, attached, value = word.partition("=")
        if word == "--":
            spread += [word, *rest]
            has_argument = True
        elif not _is_option(word):
            if collecting:
                if word.lstrip().startswith("{") or not _is_pair(word, collecting):
                    values.append(len(spread))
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
    if needs_argument and not has_argument and values:
        # `call` ends with a tool and its JSON.
        ends_with_json = spread[values[-1]].partition("=")[2].lstrip().startswith("{")
        for at in values[-2 if ends_with_json else -1 :]:
            spread[at] = spread[at].partition("=")[2]
    return spread


def _is_pair(word: str, option: str) -> bool:
    return option in _PAIR_SIGNS and _PAIR_SIGNS[option] in word and not os.access(word, os.F_OK)


class ManyValuesCommand(PlainHelp, TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [param for param in self.params if isinstance(param, TyperOption)]
        valued = {name for option in options if not option.is_flag for name in option.opts}
        if "--args" in valued and not ctx.resilient_parsing:
            required = any(isinstance(param, TyperArgument) and param.required for param in self.params)
            args = spread(args, take_a_value=valued, needs_argument=required)
        return super().parse_args(ctx, args)
