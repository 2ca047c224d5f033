"""Edits of an XML question file, in the layout that it has."""

import re
from collections.abc import Sequence

from mcp_qa_eval.core.question import Match, Proof, Question
from mcp_qa_eval.suite.edits import (
    EditedFile,
    add_at_end,
    below,
    extent,
    indent_at,
    line_before,
    line_breaks,
    space_before,
)
from mcp_qa_eval.suite.files import Source
from mcp_qa_eval.suite.rendering import (
    pair_lines,
    proof_lines,
    render_file,
    root_lines,
    xml_attribute,
    xml_text,
)
from mcp_qa_eval.suite.tree import Node, Problems
from mcp_qa_eval.suite.xml_repair import ATTRIBUTE
from mcp_qa_eval.suite.xml_tree import home_of_pairs, parse_elements

_CONTENT = re.compile(r"(?P<comment><!--.*?-->)|(?:<!\[CDATA\[.*?\]\]>|(?!<!--).)+", re.DOTALL)
_REST_OF_XML_LINE = re.compile(r"(?:[ \t]*(?><!--.*?-->))*[ \t]*(?=[\r\n])", re.DOTALL)


def _xml_encoding(source: Source) -> str:
    """We read ASCII as UTF-8, but other parsers hold a file to what it declares."""
    is_ascii = re.match(r"<\?xml[^>]*encoding\W+(?:us-)?ascii", source.text, re.IGNORECASE)
    return "ascii" if is_ascii else source.encoding.name


def _xml_unit(text: str) -> str:
    return str(min(re.findall(r"[\r\n]([ \t]+)<\w", text), key=len, default="  "))


def add_xml_proof(file: EditedFile, case: Node, proof: Proof, match: Match | None) -> None:
    text, answer = file.source.text, case.child("answer")
    lines = proof_lines(proof, _xml_encoding(file.source), _xml_unit(text))
    if match and answer:
        start = (
            text.rindex("<", 0, answer.span[0])
            if answer.form == "attribute" and answer.span
            else extent(answer)[0]
        )
        file.insert(start + len(re.split(r"[\s/>]", text[start : start + 200])[0]), f' match="{match.kind}"')
    if answer and answer.form == "element":
        _add_after(file, answer, lines)
    else:
        _add_inside(file, case, lines)


def add_pairs(file: EditedFile, questions: Sequence[Question], target: str | None) -> None:
    text, encoding, unit = file.source.text, _xml_encoding(file.source), _xml_unit(file.source.text)
    tree = parse_elements(text, Problems())
    if not text and not file.source.mark:
        file.insert(0, render_file(questions, target))
        return
    if not tree.elements:
        add_at_end(
            file, root_lines([line for each in questions for line in pair_lines(each, encoding)], target)
        )
        return
    starts, ends = zip(*map(extent, file.cases.values() or tree.elements[-1:]), strict=True)
    home, labelled = home_of_pairs(tree, min(starts), max(ends))
    last = next((node for node in reversed(home.elements) if extent(node)[0] < max(ends)), None)
    gap = [""] if last and line_breaks(space_before(text, extent(last)[0])) > 1 else []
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


def _add_after(file: EditedFile, element: Node, lines: Sequence[str]) -> None:
    text, (start, end) = file.source.text, extent(element)
    if rest := _REST_OF_XML_LINE.match(text, end):
        file.insert(rest.end(), below(lines, indent_at(text, start)))
    else:
        file.insert(end, "".join(map(str.lstrip, lines)))


def _add_inside(file: EditedFile, element: Node, lines: Sequence[str]) -> None:
    text, (start, end) = file.source.text, extent(element)
    indent = indent_at(text, start)
    if line_before(text, start) == indent:
        new, closing = below(lines, indent + _xml_unit(text)), "\n" + indent
    else:
        new, closing = "".join(map(str.lstrip, lines)), ""
    if text.endswith("/>", start, end):
        name = text[start + 1 : end - 2].split()[0]
        file.insert(end - 2, f">{new}{closing}</{name}>", replacing=2)
    else:
        space = space_before(text, end_tag := text.rindex("<", start, end))
        file.insert(end_tag - len(space), new if line_breaks(space) else new + closing)


def xml_answer(node: Node, old: str, new: str, source: Source) -> str:
    """`old` is the source text at the node's span."""
    if node.form == "attribute":
        return ATTRIBUTE.sub(lambda found: _attribute(found, node.name, new, source), old)
    return _element(node, old, new, source)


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
