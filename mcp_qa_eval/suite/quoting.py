"""Spells a new text in place of an old one, in the old one's style where that can hold it."""

import html
import json
import re

from mcp_qa_eval.suite.source import Source
from mcp_qa_eval.suite.tree import Node
from mcp_qa_eval.suite.xml_repair import ATTRIBUTE

_CONTENT = re.compile(r"(?P<comment><!--.*?-->)|(?:<!\[CDATA\[.*?\]\]>|(?!<!--).)+", re.DOTALL)
_PLAIN = re.compile(r"(?:\w|-\d)(?:[\w .@/+%()-]*[\w.%)])?")


def respell(node: Node, old: str, new: str, source: Source) -> str:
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
    spelt = xml_text(new, source.encoding, cdata="<![CDATA[" in old).replace("\n", _line_end(source))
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
    return before + equals + value.replace(value.strip(), xml_attribute(new, source.encoding, quote))


def _scalar(old: str, new: str, source: Source) -> str:
    literal = all(character == "\n" or _is_literal(character, source) for character in new)
    after = ""
    if block := re.fullmatch(r"([|>][^\r\n]*)([\r\n]\s*)?(.*?)(\s*)", old, re.DOTALL):
        header, gap, body, after = block.groups("")
        if literal and body and new and (header.startswith("|") or "\n" not in new):
            indent = re.split(r"[\r\n]", gap)[-1]
            return header + gap + new.replace("\n", _line_end(source) + indent) + after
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
    return character.isprintable() and _fits(character, source.encoding)


def _fits(character: str, encoding: str) -> bool:
    return bool(character.encode(encoding, "ignore"))


def _escaped(text: str, also: str, encoding: str) -> str:
    references = {ord(character): f"&#{ord(character)};" for character in also}
    escaped = html.escape(text, quote=False).translate(references)
    return escaped.encode(encoding, "xmlcharrefreplace").decode(encoding)


def _line_end(source: Source) -> str:
    found = re.search(r"\r\n|\n|\r", source.text)
    return found[0] if found else "\n"
