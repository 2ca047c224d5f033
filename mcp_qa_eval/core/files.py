"""Reads and writes users' files, and finds the ones that we ship."""

import codecs
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from mcp_qa_eval.core.errors import SetupError

PACKAGE = Path(__file__).parent.parent

MAX_FILE_BYTES = 64 * 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def bundled_folder(name: Literal["questions", "seeds"]) -> Path:
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def encoding_of(data: bytes) -> str:
    """The encoding that an editor most likely saved these bytes in."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:64]
    if start.count(0) * 3 > len(start):
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise SetupError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MB. Split it.")
    return data


def read_text(path: Path) -> str:
    """A user's text file, however their editor saved it, with `\\n` line ends."""
    data = read_bytes(path)
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not text (at byte {error.start}). Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_whole(path: Path, text: str | Iterable[str]) -> None:
    # Resolved, so that a link is written through rather than replaced.
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        if real.exists() and not real.is_file():
            raise SetupError(f"Cannot write {path}: it is not an ordinary file. Choose another place.")
        real.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.writelines([text] if isinstance(text, str) else text)
        draft.replace(real)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
