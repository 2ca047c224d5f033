"""Appends to a log, one whole line a write, so that a killed run loses only what was unfinished."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

from pydantic_core import PydanticSerializationError

from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.frozen import Frozen
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.secrets import redact, redact_data
from mcp_qa_eval.core.trial import GradedTrial
from mcp_qa_eval.runlog.places import move_aside, remember_as_last
from mcp_qa_eval.runlog.reader import LoggedRun


class Stop(Frozen):
    type: Literal["stop"] = "stop"
    reason: str


class LogWriter:
    def __init__(self, path: Path, file: BinaryIO, moved_aside: Path | None = None) -> None:
        self.path = path
        self.moved_aside = moved_aside
        self._file = file
        remember_as_last(path)

    @classmethod
    def create(cls, path: Path) -> Self:
        if path.exists() and not path.is_file():
            raise SetupError(f"{path} is not a file. Give --log the path of one, such as run.jsonl.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            older = None
            if path.exists():
                _locked(path, "rb").close()
                older = move_aside(path)
            return cls(path, _locked(path, "xb"), older)
        except OSError as error:
            raise SetupError(f"Cannot write the log {path}: {error.strerror}. Give another --log.") from error

    @classmethod
    def resume(cls, run: LoggedRun) -> Self:
        try:
            file = _locked(run.path, "r+b")
            file.seek(run.length - 1)
            ending = file.read(1)
            file.truncate()
            file.write(b"" if ending == b"\n" else b"\n")
        except OSError as error:
            raise SetupError(f"Cannot add to {run.path}: {error.strerror}. Resume a copy.") from error
        return cls(run.path, file)

    def append(self, record: Header | GradedTrial) -> None:
        self._write(record)

    def stop(self, reason: str) -> bool:
        """Whether it could be recorded: the reason may be that nothing more can be written."""
        try:
            self._write(Stop(reason=reason))
        except OutageError:
            return False
        return True

    def _write(self, record: Frozen) -> None:
        line = memoryview(_encode(record) + b"\n")
        start = self._file.tell()
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            with suppress(OSError):
                self._file.seek(start)
                self._file.truncate()
            raise OutageError(
                f"Cannot write to {self.path}: {error.strerror}. The finished trials are kept; make room."
            ) from error

    def close(self) -> None:
        with self._file, suppress(OSError):
            os.fsync(self._file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _locked(path: Path, mode: Literal["rb", "xb", "r+b"]) -> BinaryIO:
    file = path.open(mode, buffering=0)
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise SetupError(f"Another run is writing {path}. Wait for it, or give another --log.") from None
        except OSError:
            pass  # Some network file systems have no locks.
    return file


def _encode(record: Frozen) -> bytes:
    with suppress(PydanticSerializationError):  # A lone surrogate, which UTF-8 can't hold.
        line = record.model_dump_json()
        if redact(line) == line:
            return line.encode()
    data = json.loads(json.dumps(record.model_dump(), default=str))
    return json.dumps(redact_data(data), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
