"""`--help` and `--version`, against importing the two SDKs."""

import sys
from collections.abc import Iterator

from benchmarks.places import PROGRAM
from benchmarks.results import Cases, at_most, table
from benchmarks.sections import Choices, Measurements
from benchmarks.timing import Command, scratch_folder, timed

TITLE = "Start-up"
_TARGET = 0.2
_IMPORTS = 'python -c "import anthropic, mcp"'
_COMMANDS = {
    _IMPORTS: Command([sys.executable, "-c", "import anthropic, mcp"]),
    "mcp-qa-eval --help": Command([PROGRAM, "--help"]),
    "mcp-qa-eval --version": Command([PROGRAM, "--version"]),
}


def measure(choices: Choices) -> Measurements:
    with scratch_folder() as folder:
        for command in _COMMANDS.values():
            timed(command, folder)
        for name in choices.alternating(list(_COMMANDS)):
            yield "Command", name, timed(_COMMANDS[name], folder).figures


def tables(cases: Cases) -> Iterator[str]:
    for case, subjects in cases.items():
        imports = subjects[_IMPORTS].median("wall")
        rows = [
            (
                f"`{name}`",
                rounds.spread("wall"),
                "" if name == _IMPORTS else at_most(rounds.median("wall") / imports, _TARGET),
            )
            for name, rounds in subjects.items()
        ]
        yield table((case, "Wall s", f"Over the imports (at most {_TARGET})"), rows)
