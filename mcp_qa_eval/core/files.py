"""Reads and writes users' files, and finds the ones that we ship."""

import codecs
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import shorten

log = logging.getLogger(__name__)

PACKAGE = Path(__file__).parent.parent
MAX_FILE_BYTES = 64 * 2**20
SKIPPED_FOLDERS = frozenset({".git", ".venv", "venv", "node_modules", "site-packages", "__pycache__"})
"""They hold nothing of the user's own, so no search for files goes into them."""


_CERTAIN = 0.95


def bundled_folder(name: Literal["questions", "seeds"]) -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def state_folder() -> Path:
    """For what we keep for the user outside any project. It may not exist yet."""
    from platformdirs import user_state_path

    return user_state_path("mcp-qa-eval").absolute()


def user_path(name: str | Path) -> Path:
    """With `~` expanded. As in a shell, the `~name` of an unknown user stays as it is."""
    with suppress(RuntimeError):
        return Path(name).expanduser()
    return Path(name)


def is_file(text: str | Path) -> bool:
    """For text that may be no path at all, such as a command line longer than any file's name."""
    with suppress(OSError):
        return Path(text).is_file()
    return False


@contextmanager
def explaining_paths() -> Iterator[None]:
    """For front ends: a path that the system refuses is bad input, wherever it is first used."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        path = shorten(str(error.filename), 200)
        raise SetupError(f"Cannot use {path}: {error.strerror}. Check the path.") from error
    except UnicodeEncodeError as error:
        if error.encoding != sys.getfilesystemencoding() or error.encoding == "utf-8":
            raise
        raise SetupError(
            f"A path or a variable has a character that this locale ({error.encoding}) lacks. "
            "Use a UTF-8 locale, or set PYTHONUTF8=1."
        ) from None


class Encoding(NamedTuple):
    name: str
    """A codec that neither drops nor adds a byte order mark."""
    warning: str | None
    """Set when the encoding had to be inferred."""


def encoding_of(data: bytes, path: Path) -> Encoding:
    """The one place that decides how bytes become text."""
    import chardet

    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        max_bytes=len(data) or 1,
        compat_names=False,
    )
    if (name := found["encoding"]) is None:
        raise _not_text(path)
    if name in ("utf-16", "utf-32"):
        name += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    name = "utf-8" if name in ("ascii", "utf-8-sig") else name
    if name.startswith("utf") or found["confidence"] >= _CERTAIN:
        return Encoding(name, None)
    return Encoding(name, f"It is not UTF-8, and was read as {name}. If that is wrong, save it as UTF-8.")


def _not_text(path: Path) -> SetupError:
    return SetupError(f"{path} is not text. Save it as UTF-8.")


@dataclass(frozen=True)
class TextFile:
    """A file's text, with what it takes to write the same bytes back."""

    text: str
    """With its own line ends, and without a byte order mark."""
    encoding: Encoding
    mark: str

    @property
    def line_end(self) -> str:
        return next((end for end in ("\r\n", "\n", "\r") if end in self.text), "\n")

    def encode(self, text: str) -> bytes:
        return (self.mark + text).encode(self.encoding.name)


def decode(data: bytes, path: Path) -> TextFile:
    encoding = encoding_of(data, path)
    try:
        text = data.decode(encoding.name)
    except UnicodeDecodeError as error:
        raise _not_text(path) from error
    bare = text.lstrip("\ufeff")
    return TextFile(bare, encoding, text[: len(text) - len(bare)])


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
    file = decode(read_bytes(path), path)
    if file.encoding.warning:
        log.warning("%s: %s", path, file.encoding.warning)
    return file.text.replace("\r\n", "\n").replace("\r", "\n")


def write_whole(path: Path, content: bytes | str | Iterable[str]) -> None:
    """Replace a file in one step, or not at all. It keeps its mode, and a link is written through."""
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        if real.exists() and not real.is_file():
            raise SetupError(f"Cannot write {path}: it is not an ordinary file. Choose another place.")
        real.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            for piece in [content] if isinstance(content, bytes | str) else content:
                file.write(piece if isinstance(piece, bytes) else piece.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. The file was not changed.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
