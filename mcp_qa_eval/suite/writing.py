"""Changes users' question files in place, and keeps every other byte. A change is all or nothing."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_bytes, write_whole
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.outputs import check_output
from mcp_qa_eval.core.question import Match, Proof, Question
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.suite.files import YAML_SUFFIXES, Source, source_of
from mcp_qa_eval.suite.reader import parse, questions_of
from mcp_qa_eval.suite.rendering import (
    case_fields,
    is_literal,
    pair_lines,
    proof_lines,
    proof_steps,
    render_file,
    root_lines,
    xml_attribute,
    xml_text,
    yaml_flow,
    yaml_json,
    yaml_lines,
)
from mcp_qa_eval.suite.tree import Node, ParseError, Problems
from mcp_qa_eval.suite.xml_repair import ATTRIBUTE
from mcp_qa_eval.suite.xml_tree import home_of_pairs, parse_elements

_CONTENT = re.compile(r"(?P<comment><!--.*?-->)|(?:<!\[CDATA\[.*?\]\]>|(?!<!--).)+", re.DOTALL)
_PLAIN = re.compile(r"(?:\w|-\d)(?:[\w .@/+%()-]*[\w.%)])?")
_REST_OF_XML_LINE = re.compile(r"(?:[ \t]*(?><!--.*?-->))*[ \t]*(?=[\r\n])", re.DOTALL)


@dataclass
class _File:
    """A file being changed. `questions` is what it must read as once the `edits` are made."""

    source: Source
    questions: dict[str, Question]
    cases: dict[str, Node]
    edits: list[tuple[tuple[int, int], str]]

    def find(self, id_: str) -> tuple[Question, Node]:
        if id_ not in self.cases:
            raise ParseError(None, f'No question has the id "{id_}".{did_you_mean(id_, self.cases)}')
        return self.questions[id_], self.cases[id_]

    def insert(self, at: int, text: str, replacing: int = 0) -> None:
        self.edits.append(((at, at + replacing), text.replace("\n", self.source.line_end)))


def rewrite_answers(path: Path, answers: Mapping[str, str]) -> None:
    """Gives the questions with these ids these answers."""

    def change(file: _File) -> None:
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
            file.edits.append((node.span, new_source(node, old, answer, file.source)))
            file.questions[id_] = question.but(expected=answer)

    _edit(path, read_bytes(path), "answers", change)


def add_proofs(path: Path, questions: Sequence[Question], *, dry_run: bool = False) -> None:
    """Gives the file's questions of these ids these proofs, and these matchers where they have none."""

    def change(file: _File) -> None:
        for new in questions:
            old, case = file.find(new.id)
            if (old.prompt, old.expected) != (new.prompt, new.expected):
                raise ParseError(case.line, f"Question {new.id} was edited meanwhile. Prove it again.")
            if old.proof:
                raise ParseError(
                    case.line, f"Question {new.id} has a proof by now. Remove it to get another."
                )
            if new.proof:
                add = _add_xml_proof if file.source.is_xml else _add_yaml_proof
                add(file, case, new.proof, None if old.match else new.match)
                file.questions[new.id] = old.but(proof=new.proof, match=old.match or new.match)

    _edit(path, read_bytes(path), "proofs", change, dry_run=dry_run)


def add_questions(
    path: Path, questions: Sequence[Question], *, target: str | None = None, dry_run: bool = False
) -> None:
    """Appends cases. A file that is missing or empty is made, and only that gets the `target`."""

    def change(file: _File) -> None:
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
        (_add_pairs if is_xml else _add_yaml_cases)(file, added, target if is_new else None)

    data = read_bytes(path) if os.access(path, os.F_OK) else b""
    _edit(path, data, "questions", change, dry_run=dry_run or not questions)


def _edit(path: Path, data: bytes, what: str, change: Callable[[_File], None], dry_run: bool = False) -> None:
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


def _read(data: bytes, path: Path) -> _File:
    file, problems = _File(source_of(data, path), {}, {}, []), Problems()
    for question, node in questions_of(parse(file.source, problems)[1], "", problems):
        file.questions[question.id], file.cases[question.id] = question, node
    for problem in problems.in_order(""):
        if problem.severity == "error":
            raise ParseError(problem.line, problem.message)
    return file


def _edited(file: _File, data: bytes, path: Path, what: str) -> bytes:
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


def _extent(node: Node) -> tuple[int, int]:
    if node.extent is None:
        raise ParseError(node.line, "Nothing can be added to a YAML alias. Write it out.")
    return node.extent


def _line_before(text: str, at: int) -> str:
    start = text.rfind("\n", 0, at) + 1
    return text[start:at].rpartition("\r")[2]


def _indent_at(text: str, at: int) -> str:
    before = _line_before(text, at)
    return before.removesuffix(before.lstrip(" \t"))


def _space_before(text: str, end: int) -> str:
    start = end
    while start and text[start - 1] in " \t\r\n":
        start -= 1
    return text[start:end]


def _line_breaks(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _below(lines: Sequence[str], indent: str) -> str:
    return "".join(f"\n{indent}{line}" if line else "\n" for line in lines)


def _add_at_end(file: _File, lines: Sequence[str]) -> None:
    text = file.source.text
    on_new_line = not _line_before(text, len(text))
    file.insert(len(text), "\n".join(lines) + "\n" if on_new_line else _below(lines, ""))


def _xml_encoding(source: Source) -> str:
    """We read ASCII as UTF-8, but other parsers hold a file to what it declares."""
    is_ascii = re.match(r"<\?xml[^>]*encoding\W+(?:us-)?ascii", source.text, re.IGNORECASE)
    return "ascii" if is_ascii else source.encoding.name


def _xml_unit(text: str) -> str:
    return str(min(re.findall(r"[\r\n]([ \t]+)<\w", text), key=len, default="  "))


def _add_xml_proof(file: _File, case: Node, proof: Proof, match: Match | None) -> None:
    text, answer = file.source.text, case.child("answer")
    lines = proof_lines(proof, _xml_encoding(file.source), _xml_unit(text))
    if match and answer:
        start = (
            text.rindex("<", 0, answer.span[0])
            if answer.form == "attribute" and answer.span
            else _extent(answer)[0]
        )
        file.insert(start + len(re.split(r"[\s/>]", text[start : start + 200])[0]), f' match="{match.kind}"')
    if answer and answer.form == "element":
        _add_after(file, answer, lines)
    else:
        _add_inside(file, case, lines)


def _add_pairs(file: _File, questions: Sequence[Question], target: str | None) -> None:
    text, encoding, unit = file.source.text, _xml_encoding(file.source), _xml_unit(file.source.text)
    tree = parse_elements(text, Problems())
    if not text and not file.source.mark:
        file.insert(0, render_file(questions, target))
        return
    if not tree.elements:
        _add_at_end(
            file, root_lines([line for each in questions for line in pair_lines(each, encoding)], target)
        )
        return
    starts, ends = zip(*map(_extent, file.cases.values() or tree.elements[-1:]), strict=True)
    home, labelled = home_of_pairs(tree, min(starts), max(ends))
    last = next((node for node in reversed(home.elements) if _extent(node)[0] < max(ends)), None)
    gap = [""] if last and _line_breaks(_space_before(text, _extent(last)[0])) > 1 else []
    # The mcp-builder script finds no pair that is in a namespace.
    xmlns = "" if re.search(r"<[^<>]*\sxmlns\s*=", text[: min(starts) if file.cases else None]) else None
    lines = []
    for question in questions:
        category = question.category or ("" if labelled else None)
        lines += gap + pair_lines(question.but(category=category), encoding, unit, xmlns)
    if last:
        _add_after(file, last, lines)
    else:
        _add_inside(file, home, lines)


def _add_after(file: _File, element: Node, lines: Sequence[str]) -> None:
    text, (start, end) = file.source.text, _extent(element)
    if rest := _REST_OF_XML_LINE.match(text, end):
        file.insert(rest.end(), _below(lines, _indent_at(text, start)))
    else:
        file.insert(end, "".join(map(str.lstrip, lines)))


def _add_inside(file: _File, element: Node, lines: Sequence[str]) -> None:
    text, (start, end) = file.source.text, _extent(element)
    indent = _indent_at(text, start)
    if _line_before(text, start) == indent:
        new, closing = _below(lines, indent + _xml_unit(text)), "\n" + indent
    else:
        new, closing = "".join(map(str.lstrip, lines)), ""
    if text.endswith("/>", start, end):
        name = text[start + 1 : end - 2].split()[0]
        file.insert(end - 2, f">{new}{closing}</{name}>", replacing=2)
    else:
        space = _space_before(text, end_tag := text.rindex("<", start, end))
        file.insert(end_tag - len(space), new if _line_breaks(space) else new + closing)


def _add_yaml_proof(file: _File, case: Node, proof: Proof, match: Match | None) -> None:
    _add_entries(file, case, {**({"match": match.kind} if match else {}), "proof": proof_steps(proof)})


def _add_yaml_cases(file: _File, questions: Sequence[Question], target: str | None) -> None:
    from mcp_qa_eval.suite.yaml_tree import parse_yaml

    root = parse_yaml(file.source.text, Problems())
    new = [case_fields(question) for question in questions]
    whole = {**({"target": target} if target else {}), "cases": new}
    cases = root.child("cases")
    if cases and not cases.children and not cases.flow and cases.span:
        _add_block(file, cases.span[1], new, _indent_at(file.source.text, cases.span[1]) + "  ")
    elif cases:
        _add_entries(file, cases, new)
    elif root.extent:
        _add_entries(file, root, whole)
    else:
        _add_at_end(file, yaml_lines(whole, file.source.encoding.name, "  ", "- "))


def _add_entries(file: _File, node: Node, new: JsonObject | list[JsonObject]) -> None:
    text, (start, end) = file.source.text, _extent(node)
    if node.flow:
        _add_flow(file, node, new)
    elif node.form == "list":
        _add_block(file, end, new, _indent_at(text, start))
    else:
        _add_block(file, end, new, " " * len(_line_before(text, start)))


def _add_block(file: _File, end: int, new: JsonObject | list[JsonObject], indent: str) -> None:
    text = file.source.text
    first = re.search(r"(?:^|[\r\n])( *)(- +)[^\s#]", text)
    unit, dash = first.groups() if first else ("  ", "- ")
    lines = yaml_lines(new, file.source.encoding.name, unit, dash)
    if isinstance(new, list) and re.search(rf"(?>\r\n|\r|\n){{2}}{indent}- ", text):
        lines = [each for line in lines for each in (["", line] if line.startswith("-") else [line])]
    # A comment that is indented further is about what stands above it.
    rest = re.compile(rf"[^\r\n]*(?:\r?\n{indent} +#[^\r\n]*)*")
    at = next(rest.finditer(text, end - len(_space_before(text, end)))).end()
    file.insert(at, _below(lines, indent))


def _add_flow(file: _File, node: Node, new: JsonObject | list[JsonObject]) -> None:
    text, encoding, (start, end) = file.source.text, file.source.encoding.name, _extent(node)
    is_json = re.match(r'[\s\[]*(?:\{\s*["}]|\])', text) is not None
    found = re.search(r"[\r\n]([ \t]+)\S", text)
    unit = found[1] if found else "  "
    is_empty, is_tall = start == end, _line_breaks(text[start:end]) > 0
    indent = _indent_at(text, start) + unit if is_empty else _indent_at(text, end)
    if is_tall and (first := re.search(r"[\r\n]([ \t]*)[^\s#]", text[start:end])):
        indent = first[1]
    space = "\n" + indent if is_tall or is_empty else " "
    pieces = []
    for entry in [[each] for each in new] if isinstance(new, list) else [{key: new[key]} for key in new]:
        if is_json:
            spelt = yaml_json(entry, encoding, None if space == " " else unit).replace("\n" + unit, space)
        else:
            spelt = yaml_flow(entry, encoding)
        pieces.append(space + spelt[1:-1].strip())
    closing = "\n" + _indent_at(text, start) if is_empty and is_json else ""
    file.insert(end, ("" if is_empty else ",") + ",".join(pieces) + closing)


def new_source(node: Node, old: str, new: str, source: Source) -> str:
    """`old` is the source text at the node's span."""
    if node.form == "attribute":
        return ATTRIBUTE.sub(lambda found: _attribute(found, node.name, new, source), old)
    return _element(node, old, new, source) if node.is_xml else _scalar(old, new, source)


def _element(node: Node, old: str, new: str, source: Source) -> str:
    spelt = xml_text(new, source.encoding.name, cdata="<![CDATA[" in old).replace("\n", source.line_end)
    if node.span and source.text[node.span[0] - 1] != ">":
        tag = source.text[source.text.rfind("<", 0, node.span[0]) + 1 : node.span[0]].split()[0]
        return f">{spelt}</{tag}>"
    unwritten = [spelt]

    def swap(piece: re.Match[str]) -> str:
        if piece["comment"] or piece[0].isspace():
            return piece[0]
        return piece[0].replace(piece[0].strip(), unwritten.pop() if unwritten else "", 1)

    return _CONTENT.sub(swap, old) + "".join(unwritten)


def _attribute(found: re.Match[str], name: str, new: str, source: Source) -> str:
    if found["name"] != name:
        return found[0]
    before, equals, value = found[0].partition("=")
    quote = "'" if value.endswith("'") else '"'
    return before + equals + value.replace(value.strip(), xml_attribute(new, source.encoding.name, quote))


def _scalar(old: str, new: str, source: Source) -> str:
    literal = all(character == "\n" or is_literal(character, source.encoding.name) for character in new)
    after = ""
    if block := re.fullmatch(r"([|>][^\r\n]*)([\r\n]\s*)?(.*?)(\s*)", old, re.DOTALL):
        header, gap, body, after = block.groups("")
        if literal and body and new and (header.startswith("|") or "\n" not in new):
            indent = re.split(r"[\r\n]", gap)[-1]
            return header + gap + new.replace("\n", source.line_end + indent) + after
        after = re.sub(r"^[|>][-+\d]*", "", header) + (after if body else gap)
    elif literal and "\n" not in new:
        if old.startswith("'"):
            return "'" + new.replace("'", "''") + "'"
        if not old.startswith('"') and _PLAIN.fullmatch(new):
            return new if old else f" {new}"
    escaped = yaml_json(new, source.encoding.name)
    return escaped + after if old else f" {escaped}"
