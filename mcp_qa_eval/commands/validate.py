"""Reads the question files that a command was given."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_bytes
from mcp_qa_eval.core.question import Problem, Question, QuestionFile
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.variables import Variables
from mcp_qa_eval.results.listings import ValidateResult
from mcp_qa_eval.suite.files import find_files, select
from mcp_qa_eval.suite.reader import read_file
from mcp_qa_eval.suite.variables import names_used, unless_unfilled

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


def with_variables(result: ValidateResult, settings: Callable[[], Settings]) -> ValidateResult:
    """Marks what no target would fill. Settings are read only for a file that holds a `{{NAME}}`."""

    def checked(file: QuestionFile) -> QuestionFile:
        if not any(map(names_used, file.questions)):
            return file
        variables = _variables_for(file, settings())
        questions = tuple(unless_unfilled(question, *variables) for question in file.questions)
        problems = (*file.problems, *_newly_unscorable(file.questions, questions))
        return file.but(questions=questions, problems=tuple(sorted(problems, key=lambda p: p.line or 0)))

    return ValidateResult(tuple(map(checked, result.files)))


def _variables_for(file: QuestionFile, settings: Settings) -> list[Variables]:
    from mcp_qa_eval.targets.choose import choose_targets

    with suppress(SetupError):  # A file can be validated with no target.
        return [target.variables for target in choose_targets(settings, [file])]
    return [settings.var]


def mark_unfilled(questions: Sequence[Question], *variables: Variables) -> list[Question]:
    """`unless_unfilled`, with a warning for each."""
    marked = [unless_unfilled(question, *variables) for question in questions]
    for warning in _problems(_newly_unscorable(questions, marked), "warning"):
        log.warning("%s", warning)
    return marked


def _newly_unscorable(before: Sequence[Question], after: Sequence[Question]) -> Iterator[Problem]:
    for old, new in zip(before, after, strict=True):
        if new is not old:
            message = f"Question {shorten(new.id, 40)} is unscorable: {new.unscorable}."
            yield Problem(file=new.file, line=new.line, severity="warning", message=message)


def read_files(names: Sequence[str | Path]) -> list[QuestionFile]:
    """For the commands that use the questions: errors are raised, and warnings logged."""
    files = [read_file(path) for path in find_files(names)]
    problems = [problem for file in files for problem in file.problems]
    if errors := _problems(problems, "error"):
        raise SetupError("\n".join(errors))
    for warning in _problems(problems, "warning"):
        log.warning("%s", warning)
    return files


def read_one_file(name: str | Path) -> QuestionFile:
    file, *others = read_files([name])
    if others:
        raise SetupError(f"{name} holds {len(others) + 1} question files. Give one at a time.")
    return file


def select_questions(files: Sequence[QuestionFile], only: Sequence[str] = ()) -> list[Question]:
    return select([question for file in files for question in file.questions], only)


def _problems(problems: Iterable[Problem], severity: str) -> list[str]:
    lines = [str(problem) for problem in problems if problem.severity == severity]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [
            f"{count(len(lines) - _MOST_SHOWN, 'more ' + severity)}: `validate` lists them all."
        ]
    return lines
