"""Adds to several files, or to none. No byte that is there already is changed."""

import codecs
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import encoding_of, read_bytes, read_text

ENV_FILE = Path(".env")


def append_all(additions: Mapping[Path, str]) -> None:
    with ExitStack() as undo:
        for path, text in additions.items():
            try:
                _append(path, text, undo)
            except (OSError, UnicodeEncodeError) as error:
                why = error.strerror if isinstance(error, OSError) else "its encoding lacks a character"
                raise SetupError(f"Cannot write {path}: {why}. Nothing was written.") from error
        undo.pop_all()


def _append(path: Path, text: str, undo: ExitStack) -> None:
    if not path.parent.exists():
        path.parent.mkdir()
        undo.callback(path.parent.rmdir)
    if path.exists():
        data = _as_continuation(path, text)
        undo.callback(_cut_back, path, path.stat().st_size)
    else:
        data = text.encode()
        path.touch(0o600 if path == ENV_FILE else 0o666, exist_ok=False)
        undo.callback(path.unlink)
    with path.open("ab") as file:
        file.write(data)


def _cut_back(path: Path, size: int) -> None:
    # A file that could not be written to can't be cut either, and needs no cutting.
    with suppress(OSError):
        os.truncate(path, size)


def _as_continuation(path: Path, text: str) -> bytes:
    """On a line of its own, in the file's encoding and with its line ends."""
    data, old = read_bytes(path), read_text(path)
    encoding = encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    text = text if not old or old.endswith("\n") else "\n" + text
    return text.replace("\n", "\r\n" if "\r\n".encode(encoding) in data else "\n").encode(encoding)
