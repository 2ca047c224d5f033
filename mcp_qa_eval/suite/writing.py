"""Changes users' question files in place, and keeps every other byte. A change is all or nothing."""

import os
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_bytes, write_whole
from mcp_qa_eval.core.outputs import check_output
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.suite.edits import (
    EditedFile,
)
from mcp_qa_eval.suite.files import YAML_SUFFIXES, source_of
from mcp_qa_eval.suite.reader import parse, questions_of
from mcp_qa_eval.suite.tree import ParseError, Problems
from mcp_qa_eval.suite.xml_edits import add_pairs, add_xml_proof, xml_answer
from mcp_qa_eval.suite.yaml_edits import add_yaml_cases, add_yaml_proof, yaml_answer


def rewrite_answers(path: Path, answers: Mapping[str, str]) -> None:
    """Gives the questions with these ids these answers."""

    def change(file: EditedFile) -> None:
        for id_, given in answers.items():
            question, case = file.find(id_)
            if question.expected == (answer := given.replace("\r\n", "\n").strip()):
                continue
            node = case.child("answer")
            if node is None or node.span is None:
                raise ParseError(
                    case.line, f"Question {id_} has no answer that is its own alone. Edit it by hand."
                )
            old = file.source.text[slice(*node.span)]
            spelt = (
                xml_answer(node, old, answer, file.source)
                if node.is_xml
                else yaml_answer(old, answer, file.source)
            )
            file.edits.append((node.span, spelt))
            file.questions[id_] = question.but(expected=answer)

    _edit(path, read_bytes(path), "answers", change)


def add_proofs(path: Path, questions: Sequence[Question], *, dry_run: bool = False) -> None:
    """Gives the file's questions of these ids these proofs, and these matchers where they have none."""

    def change(file: EditedFile) -> None:
        for new in questions:
            old, case = file.find(new.id)
            if (old.prompt, old.expected) != (new.prompt, new.expected):
                raise ParseError(case.line, f"Question {new.id} was edited meanwhile. Prove it again.")
            if old.proof:
                raise ParseError(
                    case.line, f"Question {new.id} has a proof by now. Remove it to get another."
                )
            if new.proof:
                add = add_xml_proof if file.source.is_xml else add_yaml_proof
                add(file, case, new.proof, None if old.match else new.match)
                file.questions[new.id] = old.but(proof=new.proof, match=old.match or new.match)

    _edit(path, read_bytes(path), "proofs", change, dry_run=dry_run)


def add_questions(
    path: Path, questions: Sequence[Question], *, target: str | None = None, dry_run: bool = False
) -> None:
    """Appends cases. A file that is missing or empty is made, and only that gets the `target`."""

    def change(file: EditedFile) -> None:
        added = []
        # With none to add, a stand-in finds out whether the file could take one.
        for question in questions or [Question(file="", id="", prompt="Q?", expected="A")]:
            position = len(file.questions) + 1
            id_ = question.id if question.named else str(position)
            named = question.named or id_ in file.questions
            if named and not question.named:
                id_ = next(name for n in count(position) if (name := f"q{n}") not in file.questions)
            prompt, expected = question.prompt.strip(), question.expected and question.expected.strip()
            added.append(question.but(id=id_, named=named, prompt=prompt, expected=expected))
            file.questions[id_] = added[-1]
        is_new = not file.source.text.strip()
        is_xml = path.suffix.lower() not in YAML_SUFFIXES if is_new else file.source.is_xml
        (add_pairs if is_xml else add_yaml_cases)(file, added, target if is_new else None)

    data = read_bytes(path) if os.access(path, os.F_OK) else b""
    _edit(path, data, "questions", change, dry_run=dry_run or not questions)


def _edit(
    path: Path, data: bytes, what: str, change: Callable[[EditedFile], None], dry_run: bool = False
) -> None:
    try:
        file = _read(data, path)
        change(file)
        result = _edited(file, data, path, what)
    except ParseError as error:
        where = f"{path}:{error.line}" if error.line else path
        raise SetupError(f"{where}: {error} The file was not changed.") from error
    if result == data and not dry_run:
        return
    check_output(path, "question file", opening="")
    if path.exists() and not os.access(path, os.W_OK):
        raise SetupError(f"Cannot write {path}: it is read-only. Copy it, or make it writable.")
    if not dry_run:
        write_whole(path, result)


def _read(data: bytes, path: Path) -> EditedFile:
    file, problems = EditedFile(source_of(data, path), {}, {}, []), Problems()
    for question, node in questions_of(parse(file.source, problems)[1], "", problems):
        file.questions[question.id], file.cases[question.id] = question, node
    for problem in problems.in_order(""):
        if problem.severity == "error":
            raise ParseError(problem.line, problem.message)
    return file


def _edited(file: EditedFile, data: bytes, path: Path, what: str) -> bytes:
    source, pieces, position = file.source, [], 0
    for (start, end), spelt in sorted(file.edits, key=lambda edit: edit[0]):
        pieces += [source.text[position:start], spelt]
        position = end
    result = source.encode("".join(pieces) + source.text[position:])
    try:
        reread = _read(result, path).questions
    except ParseError as error:
        # Its line would be one of a file that the user never sees.
        raise ParseError(None, f"With the new {what} it would have an error: {error}") from error
    cannot = f"The new {what} can't be written without changing"
    if source.encode(source.text) != data:
        raise ParseError(None, f"{cannot} other bytes. Save it as UTF-8.")
    for id_ in file.questions | reread:
        if _meaning(reread.get(id_)) != _meaning(file.questions.get(id_)):
            line = file.cases[id_].line if id_ in file.cases else None
            raise ParseError(line, f"{cannot} how question {id_} reads. Write them in by hand.")
    return result


def _meaning(value: Any) -> Any:
    """What an edit must get right. Arguments are compared as text, since 1 == 1.0 == True."""
    if isinstance(value, Frozen):
        return {key: _meaning(each) for key, each in value if key not in ("file", "line", "unscorable")}
    if isinstance(value, tuple):
        return [_meaning(each) for each in value]
    return repr(value) if isinstance(value, dict) else value
