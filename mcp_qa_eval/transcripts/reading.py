"""Tells the three kinds of line apart, and hands each to its reader."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.transcripts.claude_code import Sessions
from mcp_qa_eval.transcripts.lines import records
from mcp_qa_eval.transcripts.one_line import parse_transcript
from mcp_qa_eval.transcripts.run_log import Trials
from mcp_qa_eval.transcripts.transcript import BadLine, Transcript, describe

_CLAUDE_CODE_IDS = {"sessionId", "leafUuid", "messageId"}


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
        self._trials = Trials(path)
        self._one_a_line = False

    def read(self) -> Iterator[Transcript | BadLine]:
        for item in records(self._path):
            if isinstance(item, BadLine):
                yield item
                continue
            line, record = item
            try:
                yield from self._take(line, record)
            except ValidationError as error:
                yield BadLine(line=line, message=describe(error))
        yield from self._sessions.finish()
        yield from self._trials.finish()

    def _take(self, line: int, record: JsonObject) -> Iterator[Transcript | BadLine]:
        kind = record.get("type")
        if kind is None or record.keys() & {"steps", "task_id", "final_outcome"}:
            self._one_a_line = True
            try:
                yield parse_transcript(record, line)
            except SetupError as error:
                yield BadLine(line=line, message=str(error))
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
