"""Reads the question files that a command was given."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_bytes
from mcp_qa_eval.core.question import Problem, Question, QuestionFile
from mcp_qa_eval.core.text import count
from mcp_qa_eval.results.listings import ValidateResult
from mcp_qa_eval.suite.files import find_files, select
from mcp_qa_eval.suite.reader import read_file

log = logging.getLogger(__name__)

_MOST_SHOWN = 20


def fingerprint(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()[:16]


def validate_files(names: Sequence[str | Path]) -> ValidateResult:
    """Whatever could be read. A file that can't even be found is a problem like any other."""
    files: dict[Path, QuestionFile] = {}
    for name in names:
        try:
            files |= {path.resolve(): read_file(path) for path in find_files([name])}
        except SetupError as error:
            problem = Problem(file=str(name), severity="error", message=str(error))
            files[Path(name)] = QuestionFile(path=Path(name), name=str(name), problems=(problem,))
    return ValidateResult(tuple(files.values()))


def read_files(names: Sequence[str | Path]) -> list[QuestionFile]:
    """For the commands that use the questions: errors are raised, and warnings logged."""
    files = [read_file(path) for path in find_files(names)]
    if errors := _problems(files, "error"):
        raise SetupError("\n".join(errors))
    for warning in _problems(files, "warning"):
        log.warning("%s", warning)
    return files


def read_one_file(name: str | Path) -> QuestionFile:
    file, *others = read_files([name])
    if others:
        raise SetupError(f"{name} holds {len(others) + 1} question files. Give one at a time.")
    return file


def select_questions(files: Sequence[QuestionFile], only: Sequence[str] = ()) -> list[Question]:
    return select([question for file in files for question in file.questions], only)


def _problems(files: Sequence[QuestionFile], severity: str) -> list[str]:
    lines = [str(problem) for file in files for problem in file.problems if problem.severity == severity]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [
            f"{count(len(lines) - _MOST_SHOWN, 'more ' + severity)}: `validate` lists them all."
        ]
    return lines
