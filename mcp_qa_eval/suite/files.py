"""Finds the question files that a user means."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcp_qa_eval.core.bundled import bundled_folder
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.suite.source import YAML_SUFFIXES, load
from mcp_qa_eval.suite.tree import Mistake

log = logging.getLogger(__name__)

_SUFFIXES = (".xml", *YAML_SUFFIXES)
_NOT_THE_USERS = ("node_modules", "site-packages", "__pycache__")
_XML_SIGN = re.compile(r"<(?:[\w.-]+:)?(?:eval|qa[_-]?pair|question|\w*answer|prompt\b|expected)", re.I)
_YAML_SIGN = re.compile(r"""\b(?:cases|questions?|answer)["']?[ \t]*:""", re.I)


def find_files(names: Sequence[str | Path]) -> list[Path]:
    """Each name is looked up in the current folder, then in `questions/`, then among the bundled files."""
    found: dict[Path, Path] = {}
    for name in names:
        path = _look_up(Path(os.path.expanduser(name)))  # noqa: PTH111 (Path's raises for an unknown user)
        for file in _in_folder(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def display_name(path: Path) -> str:
    whole = Path(os.path.realpath(path.parent), path.name)
    for folder in (bundled_folder("questions").resolve(), Path.cwd()):
        if whole.is_relative_to(folder):
            return whole.relative_to(folder).as_posix()
    return whole.as_posix()


def _look_up(name: Path) -> Path:
    bundled = bundled_folder("questions")
    places = [name, "questions" / name, bundled / name]
    if name.parent == Path("questions"):
        places.append(bundled / name.name)
    for place in places:
        if os.path.exists(place):  # noqa: PTH110 (Path's raises for a name that is too long)
            return place
    near = [
        str(name.with_name(file.name))
        for place in places
        if os.path.isdir(place.parent)  # noqa: PTH112
        for file in place.parent.glob("*")
        if file.suffix.lower() in _SUFFIXES
    ]
    where = "" if name.is_absolute() else " here, in questions/ or among the bundled files"
    raise SetupError(f"There is no file {name}{where}.{did_you_mean(str(name), near) or ' Check the path.'}")


def _in_folder(folder: Path) -> list[Path]:
    files = []
    for file in sorted(_candidates(folder)):
        if _may_hold_questions(file):
            files.append(file)
        else:
            log.info("Skipped %s: it is not a question file.", file)
    if not files:
        raise SetupError(f"The folder {folder} has no question files (.xml, .yaml or .yml). Name a file.")
    return files


def _candidates(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise SetupError(
            f"Cannot read the folder {error.filename}: {error.strerror}. Name the files instead."
        )

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_THE_USERS]
        for name in names:
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(parent, name)


def _may_hold_questions(file: Path) -> bool:
    """A file that can't be read is kept, so that its fault is reported."""
    try:
        source = load(file)
    except (SetupError, Mistake):
        return True
    return (_XML_SIGN if source.is_xml else _YAML_SIGN).search(source.text) is not None
