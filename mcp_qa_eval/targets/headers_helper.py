"""Runs the shell line that gives a server's headers, as Claude Code runs a `headersHelper`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import anyio

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import CommandError, SetupError
from mcp_qa_eval.targets.process import output_of
from mcp_qa_eval.targets.spec import read_spec

SECONDS = 10
_SHELL = ("cmd", "/d", "/c") if os.name == "nt" else ("/bin/sh", "-c")


async def run_helper(line: str, folder: Path | None, env: Mapping[str, str]) -> dict[str, str]:
    """No error repeats what it printed to stdout, which may hold a key."""
    try:
        with anyio.fail_after(SECONDS):
            printed = await output_of("The headersHelper", [*_SHELL, line], folder, env, hide_stdout=True)
        headers = json.loads(printed)
    except TimeoutError:
        raise SetupError(f"The headersHelper took over {SECONDS} s. Run it by hand to see why.") from None
    except CommandError as error:
        raise SetupError(str(error)) from None
    except (ValueError, RecursionError):
        headers = None
    if not isinstance(headers, dict):
        raise SetupError('The headersHelper must print one JSON object, as in {"Authorization": "Bearer …"}.')
    checked = read_spec({"header": headers}, "What the headersHelper printed").header
    for value in checked.values():
        secrets.hide(value, quiet=True)
    return checked
