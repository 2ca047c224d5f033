"""Changes pinned answers in place."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import did_you_mean, read_bytes
from mcp_qa_eval.suite.quoting import respell
from mcp_qa_eval.suite.reader import parse, questions_of
from mcp_qa_eval.suite.source import Source, decode
from mcp_qa_eval.suite.tree import Mistake, Node, Problems


def rewrite_answers(path: Path, answers: Mapping[str, str]) -> None:
    """Gives the questions with these ids these answers, and keeps every other byte. All or nothing."""
    before = read_bytes(path)
    wanted = {id_: answer.replace("\r\n", "\n").strip() for id_, answer in answers.items()}
    try:
        after = _rewritten(before, path.suffix.lower(), wanted)
    except Mistake as mistake:
        where = f"{path}:{mistake.line}" if mistake.line else path
        raise SetupError(f"{where}: {mistake} The file was not changed.") from mistake
    if after != before:
        _replace(path, after)


def _rewritten(data: bytes, suffix: str, wanted: Mapping[str, str]) -> bytes:
    source = decode(data, suffix)
    cases = _cases(source)
    edits = []
    for id_, answer in wanted.items():
        if id_ not in cases:
            raise Mistake(None, f'No question has the id "{id_}".{did_you_mean(id_, cases)}')
        question, case = cases[id_]
        if question.expected == answer:
            continue
        node = case.child("answer")
        if node is None or node.span is None:
            raise Mistake(case.line, f"Question {id_} has no answer that is its own alone. Edit it by hand.")
        edits.append((node.span, respell(node, source.text[slice(*node.span)], answer, source)))

    pieces, position = [], 0
    for (start, end), spelt in sorted(edits):
        pieces += [source.text[position:start], spelt]
        position = end
    result = replace(source, text="".join(pieces) + source.text[position:]).encode()

    try:
        reread = {id_: question.expected for id_, (question, _) in _cases(decode(result, suffix)).items()}
    except Mistake as mistake:
        raise Mistake(mistake.line, f"With the new answers it would have an error: {mistake}") from mistake
    intended = {id_: wanted.get(id_, question.expected) for id_, (question, _) in cases.items()}
    if reread != intended or source.encode() != data:
        raise Mistake(
            None, "The new answers can't be written without changing something else. Edit them by hand."
        )
    return result


def _cases(source: Source) -> dict[str, tuple[Question, Node]]:
    problems = Problems()
    _, nodes = parse(source, problems)
    cases = {question.id: (question, node) for question, node in questions_of(nodes, "", problems)}
    for problem in problems.in_order():
        if problem.severity == "error":
            raise Mistake(problem.line, problem.message)
    return cases


def _replace(path: Path, data: bytes) -> None:
    real = path.resolve()
    if not os.access(real, os.W_OK):
        raise SetupError(f"Cannot write {path}: it is read-only. Copy it, or make it writable.")
    try:
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".") as folder:
            draft = Path(folder, real.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(real, draft)
            draft.replace(real)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. The file was not changed.") from error
