"""Writes a result whole or not at all."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError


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
