"""Finds the question files that a user means, loads their text, and picks questions from them."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import SKIPPED_FOLDERS, TextFile, bundled_folder, decode, read_bytes, user_path
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import did_you_mean, shorten

YAML_SUFFIXES = (".yaml", ".yml")

log = logging.getLogger(__name__)

QUESTION_SUFFIXES = (".xml", *YAML_SUFFIXES)
_XML_SIGN = re.compile(
    r"<(?:[\w.-]+:)?(?:eval|qa[_-]?pair|question|\w*answer|prompt\b|expected|ground_truth|q>)", re.I
)
_YAML_SIGN = re.compile(r"""\b(?:cases|questions?|answer)["']?[ \t]*:""", re.I)


@dataclass(frozen=True)
class Source(TextFile):
    is_xml: bool


def load(path: Path) -> Source:
    return source_of(read_bytes(path), path)


def source_of(data: bytes, path: Path) -> Source:
    file, suffix = decode(data, path), path.suffix.lower()
    is_xml = suffix == ".xml" or (suffix not in YAML_SUFFIXES and file.text.lstrip().startswith("<"))
    return Source(file.text, file.encoding, file.mark, is_xml)


def find_files(names: Sequence[str | Path]) -> list[Path]:
    """Each name is looked up in the current folder, then in `questions/`, then among the bundled files."""
    found: dict[Path, Path] = {}
    for name in names:
        path = _look_up(user_path(name))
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
        if place.exists():
            return place
    near = [
        str(name.with_name(file.name))
        for place in places
        if place.parent.is_dir()
        for file in place.parent.glob("*")
        if file.suffix.lower() in QUESTION_SUFFIXES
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
        folders[:] = [name for name in folders if not name.startswith(".") and name not in SKIPPED_FOLDERS]
        for name in names:
            if name.lower().endswith(QUESTION_SUFFIXES) and not name.startswith("."):
                yield Path(parent, name)


def _may_hold_questions(file: Path) -> bool:
    """A file that can't be read is kept, so that its fault is reported."""
    try:
        source = load(file)
    except SetupError:
        return True
    return (_XML_SIGN if source.is_xml else _YAML_SIGN).search(source.text) is not None


def select(questions: Iterable[Question], only: Sequence[str]) -> list[Question]:
    """Those that any word names, in their own order. With no words, all of them."""
    if not only:
        return list(questions)
    labelled = [(question, _labels(question)) for question in questions]
    known = dict.fromkeys(label for _, labels in labelled for label in labels)
    labelled = [(question, [*labels, f"{question.file}:{question.id}"]) for question, labels in labelled]
    qualified = {labels[-1] for _, labels in labelled}
    wanted: set[str] = set()
    for given in only:
        if given in qualified:
            wanted.add(given)
            continue
        for word in [given] if given in known else _parts(given) or [given]:
            found = [word] if word in known else [label for label in known if label.lower() == word.lower()]
            if not found:
                hint = did_you_mean(word, known) or f" There are: {shorten(', '.join(known), 200)}"
                raise SetupError(f'No question has the id or category "{word}".{hint}')
            wanted.update(found)
    return [question for question, labels in labelled if wanted.intersection(labels)]


def _labels(question: Question) -> list[str]:
    return [question.id, *([question.category, *_parts(question.category)] if question.category else [])]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
