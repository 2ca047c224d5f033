"""Finds the question files that a user means, loads their text, and picks questions from them."""

import codecs
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import bundled_folder, encoding_of, read_bytes
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.suite.tree import Mistake

YAML_SUFFIXES = (".yaml", ".yml")
_BOM = "\ufeff"
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
_DECLARED = re.compile(rb"<\?xml[^>]{0,80}encoding\s*=\s*[\"']([\w.-]+)")

log = logging.getLogger(__name__)

_SUFFIXES = (".xml", *YAML_SUFFIXES)
_NOT_THE_USERS = ("node_modules", "site-packages", "__pycache__")
_XML_SIGN = re.compile(r"<(?:[\w.-]+:)?(?:eval|qa[_-]?pair|question|\w*answer|prompt\b|expected)", re.I)
_YAML_SIGN = re.compile(r"""\b(?:cases|questions?|answer)["']?[ \t]*:""", re.I)


@dataclass(frozen=True)
class Source:
    text: str
    """With its own line ends, and without a byte order mark."""
    encoding: str
    mark: str
    is_xml: bool

    @property
    def mixes_encodings(self) -> bool:
        return self.encoding == "cp1252" and _UTF8_LETTER.search(self.encode()) is not None

    def encode(self) -> bytes:
        return (self.mark + self.text).encode(self.encoding)


def load(path: Path) -> Source:
    return decode(read_bytes(path), path.suffix.lower())


def decode(data: bytes, suffix: str) -> Source:
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Mistake(line, f"The file is not text (at byte {error.start}). Save it as UTF-8.") from error
    bare = text.lstrip(_BOM)
    is_xml = suffix == ".xml" or (suffix not in YAML_SUFFIXES and bare.lstrip().startswith("<"))
    return Source(bare, encoding, text[: len(text) - len(bare)], is_xml)


def _encoding(data: bytes) -> str:
    """A codec that neither drops nor adds a byte order mark."""
    match encoding := encoding_of(data):
        case "utf-8-sig":
            return "utf-8"
        case "utf-16" | "utf-32":
            return encoding + ("-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be")
        case "utf-8" if data.isascii() and (found := _DECLARED.search(data[:200])):
            # So that what is written back is true to the declaration.
            return encoding if found[1].lower().startswith(b"utf") else "ascii"
        case "cp1252":
            return _declared(data) or encoding
    return encoding


def _declared(data: bytes) -> str | None:
    """Editors change the encoding and leave the declaration, so only a legacy one that fits is believed."""
    if not (found := _DECLARED.search(data[:200])):
        return None
    try:
        name = codecs.lookup(found[1].decode()).name
        data.decode(name)
    except (LookupError, ValueError):
        return None
    # Files that say Latin-1 hold Windows-1252's quotes and dashes.
    return None if name.startswith(("utf", "raw", "unicode")) or name == "iso8859-1" else name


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
