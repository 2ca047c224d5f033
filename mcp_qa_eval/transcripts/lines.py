"""The objects of a JSONL file, one at a time, however the file was saved."""

import io
import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.text import MAX_FILE_BYTES, encoding_of
from mcp_qa_eval.transcripts.transcript import BadLine

LONGEST_LINE = MAX_FILE_BYTES
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LONE_HALF = re.compile("[\ud800-\udfff]")
_ONE_A_LINE = "Write one whole object a line; `jq -c` does that."


def records(path: Path) -> Iterator[tuple[int, JsonObject] | BadLine]:
    try:
        with path.open("rb") as file:
            yield from _records(file)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _records(file: io.BufferedReader) -> Iterator[tuple[int, JsonObject] | BadLine]:
    encoding = encoding_of(file.peek(64)[:64])
    wide = encoding.startswith(("utf-16", "utf-32"))
    # Latin-1 keeps every byte, so that each line can be decoded alone and one bad byte spoils no other.
    with io.TextIOWrapper(file, encoding if wide else "latin-1", errors="replace") as text:
        for number in count(1):
            line = text.readline(LONGEST_LINE)
            if not line:
                return
            if len(line) == LONGEST_LINE and not line.endswith("\n"):
                while line and not line.endswith("\n"):
                    line = text.readline(LONGEST_LINE)
                yield BadLine(line=number, message=f"The line is too long. {_ONE_A_LINE}")
            elif content := (line if wide else _decoded(line.encode("latin-1"))).strip("\ufeff\x1a\xa0 \t\n"):
                yield _parsed(number, content)


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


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
