"""Points a command at `{scratch}` in place of its `copy`, and gives each start that folder."""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import anyio

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import user_path
from mcp_qa_eval.targets.copying import SCRATCH_PREFIX, make_copy, real_path
from mcp_qa_eval.targets.spec import SCRATCH, Choice, TargetSpec

# What stands before and after a path in an option, a list, JSON, a connection string or a URL.
_BEFORE = r"""\A|(?<=[=,;"'])|(?<=:)(?!//)|(?<=://)(?=\.|/(?!/))|(?P<url>://)"""
_AFTER = r"""\Z|[/\\,;:"'?&]"""
_DATABASE_SCHEME = re.compile(r"(?:sqlite|duckdb|libsql)[\w+]*\Z")


def place_of(original: Path) -> str:
    """Where each start has its copy."""
    return f"{SCRATCH}/{Path(os.path.normpath(original)).name}"


def in_copy(path: Path, original: Path) -> str | None:
    """The same place in the copy, or None if it is not a part of the original."""
    path, source = Path(os.path.normpath(path)), real_path(original)
    # From the top, since a link in the original that leads out of it is copied too.
    for start in (*reversed(path.parents), path):
        if (real := real_path(start)).is_relative_to(source):
            return Path(place_of(original), real.relative_to(source), path.relative_to(start)).as_posix()
    return None


def pointed_at_copy(choice: Choice) -> Choice:
    """With the copy wherever the original stood. Raises `SetupError` if the server would not use it."""
    spec = choice.spec
    if not (original := spec.copy):
        return choice
    if not real_path(original).name:
        raise SetupError(f"{choice.where}: its copy is a whole disk. Name the server's own file or folder.")
    home = real_path(choice.folder or Path.cwd())
    base = home if not spec.cwd or SCRATCH in str(spec.cwd) else real_path(spec.cwd)
    server, seeding = _Paths(original, base), _Paths(original, home)
    moved = None if SCRATCH in str(spec.cwd) else in_copy(base, original)
    spec = spec.but(
        command=server.in_command(spec.words),
        args=(),
        env={name: server.in_text(value) for name, value in spec.env.items()},
        cwd=Path(moved) if moved else spec.cwd,
        vars={name: seeding.in_value(server.in_value(value)) for name, value in spec.vars.items()},
        seed=tuple(
            step.but(command=seeding.in_command(step.command)) if step.command else step for step in spec.seed
        ),
    )
    if SCRATCH not in str((spec.command, spec.env, spec.cwd)):
        raise SetupError(
            f"{choice.where}: {original} is not in the server's arguments, environment or cwd, so the server "
            f"would use the real data and not the copy. Give it that path, as in -a PATH or -e NAME=PATH, "
            f"or write {place_of(original)} where the path belongs."
        )
    return replace(choice, spec=spec)


def copied_path(value: str, choice: Choice) -> str:
    """The copy's path if the whole value names the target's `copy` or a part of it. Or the value."""
    original = choice.spec.copy
    return _Paths(original, real_path(choice.folder or Path.cwd())).in_value(value) if original else value


class _Paths:
    """Rewrites the paths of a command that was written to run in `base`."""

    def __init__(self, original: Path, base: Path) -> None:
        self._original = original
        self._base = base
        self._runs_in_copy = in_copy(base, original) is not None

    def in_command(self, words: Sequence[str]) -> tuple[str, ...]:
        arguments = (
            self.in_text(word, is_line=bool(re.fullmatch(r"-[a-z]*c", previous)))
            for previous, word in pairwise(words)
        )
        return self._program(words[0]), *arguments

    def in_value(self, value: str) -> str:
        path = self._base / user_path(value)
        if not value or not os.path.lexists(path):
            return self.in_text(value) if "/" in value else value
        is_whole = real_path(path) == real_path(self._original)
        return place_of(self._original) if is_whole else self._rewritten(value)

    def in_text(self, text: str, *, is_line: bool = False) -> str:
        """Spaces separate paths only in a line for a shell, since a path may have them too."""
        is_line = is_line or bool(re.search(r"(?:\A|\s)--[\w-]+\s", text))
        done, position = "", 0
        for start in _starts(text, is_line):
            if start >= position and (path := self._longest_path(text[start:], is_line)):
                done += text[position:start] + self._rewritten(path)
                position = start + len(path)
        return done + text[position:]

    def _longest_path(self, text: str, is_line: bool) -> str:
        ends = [found.start() for found in re.finditer(_AFTER + r"|[\s)<>|]" * is_line, text)]
        paths = (text[:end] for end in reversed(ends) if end)
        return next((path for path in paths if os.path.lexists(self._base / user_path(path))), "")

    def _rewritten(self, text: str) -> str:
        path = user_path(text)
        if self._runs_in_copy and not path.is_absolute() and ".." not in path.parts:
            return text
        slash = "/" * text.endswith("/")
        if inside := in_copy(self._base / path, self._original):
            return inside + slash
        # From the copy, `..` is somewhere else.
        return f"{self._base / path}{slash}" if self._runs_in_copy and not path.is_absolute() else text

    def _program(self, program: str) -> str:
        """A virtual environment's Python is a link, and works only where it is."""
        if Path(program).name == program or SCRATCH in program:
            return program
        path = self._base / user_path(program)
        if in_copy(real_path(path), self._original):
            return self._rewritten(program)
        return str(path) if self._runs_in_copy else program


def _starts(text: str, is_line: bool) -> list[int]:
    """Where a path may begin. That of `sqlite:///x` is `x` to some libraries and `/x` to others."""
    starts = []
    for found in re.finditer(_BEFORE + r"|(?<=[\s<>])" * is_line, text):
        if not found["url"]:
            starts.append(found.end())
        elif _DATABASE_SCHEME.search(text, 0, found.start()):
            starts.append(found.end() + text.startswith("/", found.end()))
    return starts


@asynccontextmanager
async def with_scratch(
    spec: TargetSpec, folder: Path | None
) -> AsyncIterator[tuple[TargetSpec, Path | None]]:
    """The spec for one start, with its own folder in place of `{scratch}`, and where its seeding runs."""
    if not spec.command or SCRATCH not in str((spec.command, spec.args, spec.env, spec.cwd, spec.vars)):
        yield spec, folder
        return
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as made:
        scratch = str(real_path(Path(made)))  # As a server that resolves its paths will show them.

        def filled(text: str | Path) -> str:
            return str(text).replace(SCRATCH, scratch)

        cwd = spec.cwd and Path(filled(spec.cwd))
        if spec.copy:
            await anyio.to_thread.run_sync(make_copy, spec.copy, Path(filled(place_of(spec.copy))))
            if moved := in_copy(folder or Path.cwd(), spec.copy):
                folder = Path(filled(moved))
            if cwd and not cwd.is_dir():
                raise SetupError(f"The cwd {spec.cwd} is no folder. The copy is at {place_of(spec.copy)}.")
        elif cwd:
            cwd.mkdir(parents=True, exist_ok=True)
        yield (
            spec.but(
                command=tuple(map(filled, spec.words)),
                args=(),
                env={name: filled(value) for name, value in spec.env.items()},
                cwd=cwd,
                vars={name: filled(value) for name, value in spec.vars.items()},
                seed=tuple(step.but(command=tuple(map(filled, step.command or ()))) for step in spec.seed),
            ),
            folder,
        )
