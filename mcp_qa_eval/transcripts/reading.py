"""Reads a JSONL file a line at a time, and hands each line to the reader for its kind."""

import io
import json
import logging
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import cast

from mcp_qa_eval.checks.rules import violations
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import MAX_FILE_BYTES, encoding_of
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.validation import check_format
from mcp_qa_eval.results.score import BadLine, ScoredTranscript
from mcp_qa_eval.runlog import storage
from mcp_qa_eval.transcripts.formats import Sessions, Transcript, Trials, parse_transcript

_CLAUDE_CODE_IDS = {"sessionId", "leafUuid", "messageId"}

log = logging.getLogger(__name__)

LONGEST_LINE = MAX_FILE_BYTES
_SAMPLE_BYTES = 2**16
"""The file is streamed, so its start decides its encoding."""
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LONE_HALF = re.compile("[\ud800-\udfff]")
_ONE_A_LINE = "Write one whole object a line; `jq -c` does that."


def read_transcripts(path: Path) -> Iterator[Transcript | BadLine]:
    """Raises `SetupError` for a file that can't be read, is of a newer format, or holds nothing to score."""
    items = _Reader(path).read()
    first = next(items, None)
    if first is None:
        raise SetupError(
            f"{path} holds no transcripts. Give a JSONL file with `steps` on each line, "
            "a Claude Code transcript, or a run log with trials."
        )
    yield first
    yield from items


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._sessions = Sessions(path.stem)
        self._trials = Trials()
        self._one_a_line = False

    def read(self) -> Iterator[Transcript | BadLine]:
        for item in records(self._path):
            if isinstance(item, BadLine):
                yield item
                continue
            line, record = item
            if record.get("type") == "header":
                check_format(self._path, record.get("format"), storage.FORMAT)
            try:
                yield from self._take(line, record)
            except SetupError as error:
                yield BadLine(line=line, message=str(error).splitlines()[0])
        yield from self._sessions.finish()
        yield from self._trials.finish()

    def _take(self, line: int, record: JsonObject) -> Iterator[Transcript | BadLine]:
        kind = record.get("type")
        if kind is None or record.keys() & {"steps", "task_id", "final_outcome"}:
            self._one_a_line = True
            yield parse_transcript(record, line)
        elif kind == "header":
            self._one_a_line = False
            self._trials.add_header(record)
        elif kind == "trial":
            yield from self._trials.add(line, record)
        elif kind in ("user", "assistant") or "uuid" in record:
            self._one_a_line = False
            yield from self._sessions.add(line, record)
        elif self._one_a_line and not record.keys() & _CLAUDE_CODE_IDS:
            # The other two kinds of file have lines that hold no step. This kind has none.
            yield BadLine(line=line, message='Not a transcript: it has no "steps".')


def records(path: Path) -> Iterator[tuple[int, JsonObject] | BadLine]:
    try:
        with path.open("rb", buffering=_SAMPLE_BYTES) as file:
            yield from _records(cast(io.BufferedReader, file), path)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _records(file: io.BufferedReader, path: Path) -> Iterator[tuple[int, JsonObject] | BadLine]:
    encoding = encoding_of(file.peek(), path)
    if encoding.warning:
        log.warning("%s: %s", path, encoding.warning)
    with io.TextIOWrapper(file, encoding.name, errors="replace") as text:
        for number in count(1):
            line = text.readline(LONGEST_LINE)
            if not line:
                return
            if len(line) == LONGEST_LINE and not line.endswith("\n"):
                while line and not line.endswith("\n"):
                    line = text.readline(LONGEST_LINE)
                yield BadLine(line=number, message=f"The line is too long. {_ONE_A_LINE}")
            elif content := line.strip("\ufeff\x1a\xa0 \t\n"):
                yield _parsed(number, content)


def _parsed(number: int, line: str) -> tuple[int, JsonObject] | BadLine:
    try:
        record = json.loads(line, strict=False)
        if _SURROGATE.search(line):
            # Text that was cut inside an emoji keeps half of it, which could not be written out again.
            record = json.loads(_LONE_HALF.sub("\ufffd", json.dumps(record, ensure_ascii=False)))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        return BadLine(line=number, message=f"Not JSON: {cause} at column {error.colno}. {_ONE_A_LINE}")
    except (ValueError, RecursionError):
        return BadLine(line=number, message="The JSON is nested too deeply, or holds too long a number.")
    if isinstance(record, dict):
        return number, record
    hint = "For a list of transcripts, use `jq -c '.[]'`." if isinstance(record, list) else _ONE_A_LINE
    return BadLine(line=number, message=f"Not a JSON object. {hint}")


def score(transcript: Transcript) -> ScoredTranscript:
    return ScoredTranscript(
        session_id=transcript.session_id,
        task_id=transcript.task_id,
        line=transcript.line,
        passed=transcript.passed,
        steps=len(transcript.steps),
        violations=violations(transcript.steps),
    )


def score_file(path: Path) -> Iterator[ScoredTranscript | BadLine]:
    """Raises `SetupError` for a file that can't be read, is of a newer format, or holds nothing to score."""
    return (item if isinstance(item, BadLine) else score(item) for item in read_transcripts(path))
