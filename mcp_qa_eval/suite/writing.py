"""Writes a first question file, and changes pinned answers in place."""

import html
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_bytes, write_whole
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.suite.files import Source, source_of
from mcp_qa_eval.suite.reader import parse, questions_of
from mcp_qa_eval.suite.tree import Node, ParseError, Problems
from mcp_qa_eval.suite.xml_repair import ATTRIBUTE

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_CONTENT = re.compile(r"(?P<comment><!--.*?-->)|(?:<!\[CDATA\[.*?\]\]>|(?!<!--).)+", re.DOTALL)
_PLAIN = re.compile(r"(?:\w|-\d)(?:[\w .@/+%()-]*[\w.%)])?")


def render_question(
    *,
    prompt: str,
    answer: str,
    tool: str,
    derive: str,
    arguments: JsonObject | None = None,
    target: str | None = None,
) -> str:
    """An XML file of one question, to be saved as UTF-8. `derive` knows the call's result as `result`."""
    root = f"<evaluation target={xml_attribute(target)}>" if target else "<evaluation>"
    sent = json.dumps(arguments) if arguments else ""
    xml = f"""\
<?xml version="1.0" encoding="UTF-8"?>
{root}
  <qa_pair id="first">
    <question>{xml_text(prompt.strip())}</question>
    <answer>{xml_text(answer.strip())}</answer>
    <proof>
      <call tool={xml_attribute(tool)} as="result">{xml_text(sent)}</call>
      <derive>{xml_text(derive.strip())}</derive>
    </proof>
  </qa_pair>
</evaluation>
"""
    if found := _NOT_XML.search(xml):
        raise SetupError(f"XML can't hold the character {found[0]!a}. Ask about another value.")
    return xml


def rewrite_answers(path: Path, answers: Mapping[str, str]) -> None:
    """Gives the questions with these ids these answers, and keeps every other byte. All or nothing."""
    before = read_bytes(path)
    wanted = {id_: answer.replace("\r\n", "\n").strip() for id_, answer in answers.items()}
    try:
        after = _rewritten(before, path, wanted)
    except ParseError as error:
        where = f"{path}:{error.line}" if error.line else path
        raise SetupError(f"{where}: {error} The file was not changed.") from error
    if after == before:
        return
    if not os.access(path, os.W_OK):
        raise SetupError(f"Cannot write {path}: it is read-only. Copy it, or make it writable.")
    write_whole(path, after)


def _rewritten(data: bytes, path: Path, wanted: Mapping[str, str]) -> bytes:
    source = source_of(data, path)
    cases = _cases(source)
    edits = []
    for id_, answer in wanted.items():
        if id_ not in cases:
            raise ParseError(None, f'No question has the id "{id_}".{did_you_mean(id_, cases)}')
        question, case = cases[id_]
        if question.expected == answer:
            continue
        node = case.child("answer")
        if node is None or node.span is None:
            raise ParseError(
                case.line, f"Question {id_} has no answer that is its own alone. Edit it by hand."
            )
        edits.append((node.span, new_source(node, source.text[slice(*node.span)], answer, source)))

    pieces, position = [], 0
    for (start, end), spelt in sorted(edits):
        pieces += [source.text[position:start], spelt]
        position = end
    result = source.encode("".join(pieces) + source.text[position:])

    try:
        reread = {id_: question.expected for id_, (question, _) in _cases(source_of(result, path)).items()}
    except ParseError as error:
        raise ParseError(error.line, f"With the new answers it would have an error: {error}") from error
    intended = {id_: wanted.get(id_, question.expected) for id_, (question, _) in cases.items()}
    if reread != intended or source.encode(source.text) != data:
        raise ParseError(
            None, "The new answers can't be written without changing something else. Edit them by hand."
        )
    return result


def _cases(source: Source) -> dict[str, tuple[Question, Node]]:
    problems = Problems()
    _, nodes = parse(source, problems)
    cases = {question.id: (question, node) for question, node in questions_of(nodes, "", problems)}
    for problem in problems.in_order(""):
        if problem.severity == "error":
            raise ParseError(problem.line, problem.message)
    return cases


def new_source(node: Node, old: str, new: str, source: Source) -> str:
    """`old` is the source text at the node's span."""
    if node.form == "attribute":
        return ATTRIBUTE.sub(lambda found: _attribute(found, node.name, new, source), old)
    return _element(node, old, new, source) if node.is_xml else _scalar(old, new, source)


def xml_text(text: str, encoding: str = "utf-8", *, cdata: bool = False) -> str:
    """Several lines go in CDATA, which the reader does not dedent."""
    if not text or not (cdata or "\n" in text):
        return _escaped(text, "\r", encoding)
    inside = "".join(
        character if character != "\r" and _fits(character, encoding) else f"]]>&#{ord(character)};<![CDATA["
        for character in text.replace("]]>", "]]]]><![CDATA[>")
    )
    return f"<![CDATA[{inside}]]>"


def xml_attribute(text: str, encoding: str = "utf-8", quote: str = '"') -> str:
    return quote + _escaped(text, quote + "\n\r\t", encoding) + quote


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
    literal = all(character == "\n" or _is_literal(character, source) for character in new)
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
    escaped = "".join(
        character if _is_literal(character, source) else f"\\U{ord(character):08x}"
        for character in json.dumps(new, ensure_ascii=False)
    )
    return escaped + after if old else f" {escaped}"


def _is_literal(character: str, source: Source) -> bool:
    return character.isprintable() and _fits(character, source.encoding.name)


def _fits(character: str, encoding: str) -> bool:
    return bool(character.encode(encoding, "ignore"))


def _escaped(text: str, also: str, encoding: str) -> str:
    references = {ord(character): f"&#{ord(character)};" for character in also}
    escaped = html.escape(text, quote=False).translate(references)
    return escaped.encode(encoding, "xmlcharrefreplace").decode(encoding)
