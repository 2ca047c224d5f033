"""Finds, reads and appends to a log. One line is one write, so a killed run loses only unfinished trials."""

import codecs
import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO, Literal, Self

from pydantic_core import PydanticSerializationError

from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.files import is_file, read_bytes, write_whole
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.outputs import check_output, one_writer, opens_with
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.secrets import redact, redact_data
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.core.validation import Frozen, check_format

log = logging.getLogger(__name__)

HOME = Path(".mcp-qa-eval")
_LAST = HOME / "last"
_EARLIER = HOME / "earlier"
_MOST_REMEMBERED = 200
_OPENING = r'\{\s*"type":\s*"header"'

FORMAT = 1
_WHOLE_TRIAL = re.compile(rb'\{"type":"trial","key":\[(\d+),(\d+),(\d+)\]')
_RECENT_RUNS = 10


def new_log_path() -> Path:
    return HOME / f"{datetime.now():%Y%m%d-%H%M%S}-{token_hex(3)}.jsonl"


def move_aside(path: Path) -> Path:
    """The number goes last, so that a glob such as `shard-*.jsonl` doesn't pick up older logs."""
    aside = next(name for n in count(1) if not (name := path.with_name(f"{path.name}.{n}")).exists())
    path.rename(aside)
    log.info("Moved the older %s to %s.", path, aside)
    return aside


def remember_as_last(path: Path, moved_aside: Path | None = None) -> None:
    """`moved_aside` is the new name of the log that was at this path."""
    earlier = (moved_aside if each.resolve() == path.resolve() else each for each in recent_logs())
    # A read-only folder is no reason to refuse a run that logs elsewhere.
    with suppress(OSError, SetupError):
        lists = {_EARLIER: list(filter(None, earlier))[:_MOST_REMEMBERED], _LAST: [path]}
        for file, logs in lists.items():
            if file.is_symlink():
                file.unlink()
            write_whole(file, b"\n".join(map(os.fsencode, logs)))
        with (HOME / ".gitignore").open("x", encoding="utf-8") as ignore:
            ignore.write("*\n")


def recent_logs() -> list[Path]:
    """The latest first."""
    return [*_listed_in(_LAST), *_listed_in(_EARLIER)]


def recent_runs() -> Iterator["LoggedRun"]:
    """The latest first, of those that still open."""
    for path in recent_logs()[:_RECENT_RUNS]:
        with suppress(SetupError):
            yield load_run(path)


def _listed_in(file: Path) -> list[Path]:
    """A link is none of ours."""
    lines = read_bytes(file).splitlines() if is_file(file) and not file.is_symlink() else []
    return [Path(os.fsdecode(line.strip())) for line in lines if line.strip() and b"\0" not in line]


def find_log(name: str | Path) -> Path:
    if str(name) != "last":
        return Path(name)
    if not (last := _listed_in(_LAST)):
        raise SetupError("There is no last run in this folder. Give the path of a run log.")
    return last[0]


def logs_in(names: Sequence[str | Path]) -> list[Path]:
    """A folder stands for the logs in it."""
    paths = map(find_log, names)
    return [
        log
        for path in paths
        for log in (sorted(path.rglob("*.jsonl")) or [path] if path.is_dir() else [path])
    ]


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
    header.check_size()
    kept = {key: offsets[key] for key in header.plan() if key in offsets}
    kept |= {
        key: offset for key, offset in offsets.items() if key.confirmation and key._replace(repeat=0) in kept
    }
    return LoggedRun(path, header, stopped, kept, length)


def _record(line: bytes, path: Path) -> Header | TrialKey | str | None:
    """A header, the key of a trial, the reason for a stop, or nothing for a blank line."""
    if line.endswith(b"\n") and (start := _WHOLE_TRIAL.match(line)):
        return TrialKey(*map(int, start.groups()))
    line = line.removeprefix(codecs.BOM_UTF8)
    if not line.strip():
        return None
    record = json.loads(line)
    match record["type"]:
        case "header":
            check_format(path, record["format"], FORMAT)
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
        return opens_with(path, _OPENING)
    except OSError:
        return False


def check_log_path(path: Path) -> None:
    """Refuse, before anything starts, a path that `LogWriter` would."""
    check_output(path, "run log", _OPENING)
    if path.exists():
        with _writing(path):
            pass


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(one_writer(path, wait=False))
        except TimeoutError:
            raise SetupError(f"Another run is writing {path}. Wait for it, or give another --log.") from None
        yield


class Stop(Frozen):
    type: Literal["stop"] = "stop"
    reason: str


class LogWriter:
    def __init__(self, path: Path, resumed: LoggedRun | None = None) -> None:
        """Adds to the `resumed` log. Otherwise starts a new one, and moves an older one aside."""
        self.path = path
        self.moved_aside: Path | None = None
        check_output(path, "run log", _OPENING)
        with ExitStack() as stack:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(_writing(path))
                if path.exists() and not resumed:
                    self.moved_aside = move_aside(path)
                # It holds all that the tools returned, so it is for its owner alone.
                private = partial(os.open, mode=0o600)
                self._file = stack.enter_context(open(path, "r+b" if resumed else "xb", 0, opener=private))
                if resumed:
                    self._drop_torn_line(resumed.length)
            except OSError as error:
                fix = "Resume a copy" if resumed else "Give another --log"
                raise SetupError(f"Cannot write the log {path}: {error.strerror}. {fix}.") from error
            self._opened = stack.pop_all()
        remember_as_last(path, self.moved_aside)

    def _drop_torn_line(self, length: int) -> None:
        self._file.seek(length - 1)
        ending, rest = self._file.read(1), self._file.read()
        if b"\n" in rest:
            raise SetupError(f"Another run has added to {self.path} since it was read. Resume it again.")
        self._file.truncate(length)
        self._file.seek(length)
        self._file.write(b"" if ending == b"\n" else b"\n")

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
        with self._opened, suppress(OSError):
            os.fsync(self._file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _encode(record: Frozen) -> bytes:
    with suppress(PydanticSerializationError):  # A lone surrogate, which UTF-8 can't hold.
        line = record.model_dump_json()
        if redact(line) == line:
            return line.encode()
    data = json.loads(json.dumps(record.model_dump(), default=str))
    return json.dumps(redact_data(data, keys=False), ensure_ascii=False, separators=(",", ":")).encode(
        errors="replace"
    )
