"""Reads a log. Only the place of each trial is kept in memory."""

import codecs
import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.trial import GradedTrial, TrialKey

log = logging.getLogger(__name__)

FORMAT = 1
_WHOLE_TRIAL = re.compile(rb'\{"type":"trial","key":\[(\d+),(\d+),(\d+)\]')


@dataclass(frozen=True)
class LoggedRun:
    path: Path
    header: Header
    stopped: str | None
    offsets: dict[TrialKey, int]
    length: int
    """In bytes, without a torn last line."""

    def trials(self) -> Iterator[GradedTrial]:
        with _open(self.path) as file:
            for key in sorted(self.offsets):
                yield self._read(file, key)

    def trial(self, key: TrialKey) -> GradedTrial | None:
        if key not in self.offsets:
            return None
        with _open(self.path) as file:
            return self._read(file, key)

    def _read(self, file: BinaryIO, key: TrialKey) -> GradedTrial:
        file.seek(self.offsets[key])
        try:
            return GradedTrial.model_validate_json(file.readline())
        except ValueError:
            file.seek(0)
            raise _damaged(self.path, file.read(self.offsets[key]).count(b"\n") + 1) from None


def load_run(path: Path) -> LoggedRun:
    header: Header | None = None
    stopped: str | None = None
    offsets: dict[TrialKey, int] = {}
    length = 0
    with _open(path) as file:
        for number, line in enumerate(file, 1):
            try:
                record = _record(line, path)
            except (ValueError, KeyError, TypeError, RecursionError):
                if header is None:
                    break
                if line.endswith(b"\n"):
                    raise _damaged(path, number) from None
                log.warning("The last line of %s is torn, and is left out.", path)
                break
            if isinstance(record, Header):
                header, stopped = record, None
            elif isinstance(record, TrialKey):
                offsets[record] = length
            elif record is not None:
                stopped = record
            length += len(line)
    if header is None:
        raise SetupError(
            f"{path} is not a run log, or its first line is damaged. Give the log that `run` wrote: "
            "a baseline or a JSON report holds no transcripts."
        )
    return LoggedRun(
        path, header, stopped, {key: offsets[key] for key in header.plan() if key in offsets}, length
    )


def _record(line: bytes, path: Path) -> Header | TrialKey | str | None:
    """A header, the key of a trial, the reason for a stop, or nothing for a blank line."""
    if line.endswith(b"\n") and (start := _WHOLE_TRIAL.match(line)):
        return TrialKey(*map(int, start.groups()))
    line = line.removeprefix(codecs.BOM_UTF8)
    if not line.strip():
        return None
    record = json.loads(line)
    match record["type"]:
        case "header" if record["format"] > FORMAT:
            raise SetupError(
                f"{path} has log format {record['format']}, and this release reads up to {FORMAT}. "
                "Upgrade mcp-qa-eval."
            )
        case "header":
            return _header(record)
        case "trial":
            return TrialKey(*map(int, record["key"]))
        case "stop":
            return str(record["reason"])
    raise ValueError("unknown record")


def _header(record: JsonObject) -> Header:
    """Its questions are most of a report's memory: they are made in place, and share one set of names."""
    names = set(Question.model_fields)
    questions = record["questions"]
    for position, question in enumerate(questions):
        questions[position] = Question.model_construct(names, **vars(Question.model_validate(question)))
    return Header.model_validate(record)


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise SetupError(f"Cannot read the run log {path}: {error.strerror}. Check the path.") from error


def _damaged(path: Path, line: int) -> SetupError:
    return SetupError(
        f"The run log {path} is damaged at line {line}. Delete that line, and --resume will redo its trial."
    )


def is_log(path: Path) -> bool:
    """By its first bytes. A file that can't be read is none."""
    try:
        with path.open("rb") as file:
            return re.search(rb'^\W*\{\s*"type":\s*"header"', file.read(64)) is not None
    except OSError:
        return False
