"""Makes XML as people type it well-formed, line for line, and notes where each element was."""

import re
from html.entities import html5

from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.suite.tree import (
    ANSWERS,
    MAX_DEPTH,
    MAX_NODES,
    MAX_QUESTIONS,
    PAIR,
    Node,
    ParseError,
    Problems,
    key_of,
    too_deep,
    too_many_questions,
)

# Whatever is between the tags of these is text, even if it looks like a tag.
_TEXT_ELEMENTS = {
    *ANSWERS,
    *("question", "prompt", "text", "description", "accept", "judge", "rubric", "reply_contains"),
    *("reply_lacks", "let", "assume", "derive", "arg", "expect", "result", "error", "equal", "include"),
    *("contain", "note", "notes", "comment", "hint", "rationale", "reasoning", "explanation", "fact"),
    "response",
}
_PREFIX = r"(?:[^\W\d][\w.-]*+:)?"
_NAME = r"[^\W\d][\w.-]*+"
_HIDDEN = r"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)"
_VALUE = r"""\s*+=\s*+(?:"[^"]*+"|'[^']*+'|(?:[^\s<>"'/]|/(?!>))++)"""
_TAG = re.compile(
    rf"{_HIDDEN}|<\?[^<>]*+>|(?P<doctype><!DOCTYPE[^\[<>]*+(?:\[.*?(?:\]\s*+>|\Z)|>))"
    rf"|<(?P<end>/)?{_PREFIX}(?P<name>{_NAME})"
    rf"(?P<attributes>(?:\s*+{_PREFIX}{_NAME}(?:{_VALUE})?)*+\s*+)(?P<empty>/)?>",
    re.DOTALL | re.IGNORECASE,
)
_END_TAG = re.compile(rf"{_HIDDEN}|</{_PREFIX}(?P<name>{_NAME})\s*>", re.DOTALL)
# Text stops at any of these end tags, so that a forgotten one can't swallow the next question.
_STOPS = {PAIR, *ANSWERS, "question", "prompt", "text", "value", "accept", "rubric", "derive"}
_SPECIAL = re.compile(rf"{_HIDDEN}|&#\d+;|&#x[\da-fA-F]+;|&(?P<entity>[\w.-]++);|[&<]|\]\]>", re.DOTALL)
ATTRIBUTE = re.compile(rf"(?P<name>{_PREFIX}{_NAME})(?P<value>{_VALUE})?")
_ENTITY = re.compile(r"""<!ENTITY\s+(?P<parameter>%\s*)?(?P<name>\S+)\s+(?P<value>"[^"]*"|'[^']*')?""")


class Repair:
    """`xml` has one more root around the file's own.

    For each element in it, `elements` has a childless node and `tags` has where its attributes are.
    """

    def __init__(self, text: str, problems: Problems) -> None:
        if text.count("<") + text.count("&") > MAX_NODES:
            raise ParseError(
                None, f"The file is over the limit of {MAX_NODES:,} tags and entities. Split it."
            )
        self._text = text
        self._problems = problems
        self._entities = {"lt", "gt", "amp", "quot", "apos"}
        self._doctype = ""
        self._pieces: list[str] = []
        self._open: list[Node] = []
        self._counted, self._line = 0, 1
        self._questions = dict.fromkeys((PAIR, "question"), 0)
        self._newline = "\n" if "\n" in text else "\r"
        self.elements = [Node("file", 1, "element")]
        self.tags = [(0, 0)]
        self._scan(self._skip_preamble())
        self.xml = f"{self._doctype}<file>{''.join(self._pieces)}</file>"

    def _line_at(self, position: int) -> int:
        """Positions are asked for in order, so the text is counted once."""
        self._line += self._text.count(self._newline, self._counted, position)
        self._counted = max(position, self._counted)
        return self._line

    def _skip_preamble(self) -> int:
        """Prose above the root may mention tags."""
        first = re.search(r"(?:^|[\r\n])[ \t]*+<", self._text)
        above = self._text[: first.end() - 1] if first else ""
        if not above.strip() or "</" in above:
            return 0
        self._outside(above, 0)
        return len(above)

    def _scan(self, position: int) -> None:
        while tag := _TAG.search(self._text, position):
            self._between(position, tag.start())
            position = tag.end()
            if tag["end"]:
                self._end(tag)
            elif tag["name"]:
                position = self._start(tag)
            elif tag["doctype"]:
                self._declare(tag)
            elif tag[0].startswith("<?"):
                self._pieces.append(_line_ends(tag[0]))
            else:
                self._pieces.append(self._escape(tag.start(), tag.end()))
        self._between(position, len(self._text))
        self._close_above(0)

    def _between(self, start: int, end: int) -> None:
        text = self._text[start:end]
        if not text or text.isspace():
            self._pieces.append(text)
        elif not self._open:
            self._outside(text, start)
        elif broken := re.search(rf"<{_PREFIX}({_NAME})\s+{_NAME}\s*=", text):
            line = self._line_at(start + broken.start())
            self._problems.error(line, f"The tag <{broken[1]}> can't be read. Check its quotes and its >.")
            self._pieces.append(_line_ends(text))
        else:
            self._pieces.append(self._escape(start, end))

    def _outside(self, text: str, start: int) -> None:
        line = self._line_at(start + len(text) - len(text.lstrip()))
        self._problems.warn(line, f'Text outside the root element is ignored: "{shorten(text[:200], 40)}".')
        self._pieces.append(_line_ends(text))

    def _start(self, tag: re.Match[str]) -> int:
        node = Node(tag["name"], self._line_at(tag.start()), "element", extent=tag.span())
        key = node.key
        if key == PAIR and PAIR in [outer.key for outer in self._open]:
            self._close_above(self._depth_of(PAIR))
        if len(self._open) >= MAX_DEPTH:
            raise too_deep(node.line)
        if key in self._questions:
            self._questions[key] += 1
            if self._questions[key] > MAX_QUESTIONS:
                raise too_many_questions()
        self.elements.append(node)
        self.tags.append(tag.span("attributes"))
        self._pieces.append(f"<e{tag['attributes'] and self._attributes(tag)}{tag['empty'] or ''}>")
        start = tag.end()
        if tag["empty"]:
            node.span = (tag.start("empty"), start)
            return start
        end: int | None = self._text.find("<", start)
        if not self._text.startswith(f"</{node.name}>", end):
            end = self._end_of_text(node, start) if key in _TEXT_ELEMENTS else None
        self._open.append(node)
        if end is None:
            return start
        node.span = (start, end)
        self._pieces.append(self._escape(start, end))
        return end

    def _attributes(self, tag: re.Match[str]) -> str:
        def repaired(found: re.Match[str]) -> str:
            start, end = (tag.start("attributes") + at for at in found.span())
            if not found["value"] or found[0][-1] in "\"'":
                return self._escape(start, end)
            self._problems.warn(
                self._line_at(start), f"The value of {found['name']} has no quotes. Add them."
            )
            return f'{found["name"]}="{self._escape(start, end).partition("=")[2].strip()}"'

        return ATTRIBUTE.sub(repaired, tag["attributes"])

    def _end_of_text(self, node: Node, start: int) -> int | None:
        stops = _STOPS.union(outer.key for outer in self._open)
        for tag in _END_TAG.finditer(self._text, start):
            if (key := key_of(tag["name"] or "")) == node.key:
                return tag.start()
            if key in stops:
                return None
        return None

    def _end(self, tag: re.Match[str]) -> None:
        name = tag["name"]
        same = self._open and self._open[-1].name == name
        depth = len(self._open) - 1 if same else self._depth_of(key_of(name))
        if depth == len(self._open):
            self._problems.error(self._line_at(tag.start()), f"</{name}> closes nothing. Check its spelling.")
        else:
            self._close_above(depth + 1)
            node = self._open.pop()
            node.extent = node.extent and (node.extent[0], tag.end())
            self._pieces.append("</e>")
        if tag["attributes"]:
            self._pieces.append(_line_ends(tag[0]))

    def _depth_of(self, key: str) -> int:
        return max(
            (depth for depth, node in enumerate(self._open) if node.key == key), default=len(self._open)
        )

    def _close_above(self, depth: int) -> None:
        while len(self._open) > depth:
            node = self._open.pop()
            self._problems.error(node.line, f"{node.shown} is never closed. Add </{node.name}>.")
            self._pieces.append("</e>")

    def _declare(self, tag: re.Match[str]) -> None:
        """Only entities that are plain text reach the parser, so it has nothing to fetch."""
        declarations = []
        for entity in _ENTITY.finditer(self._text, *tag.span()):
            if (
                entity["parameter"]
                or not entity["value"]
                or re.search("<|&#0*60;|&#x0*3[cC];", entity["value"])
            ):
                raise ParseError(
                    self._line_at(entity.start()),
                    f"The entity {shorten(entity['name'], 40)} is external or holds markup, and a question "
                    "file may only declare plain text. Write the text in its place.",
                )
            self._entities.add(entity["name"])
            declarations.append(re.sub(r"\r\n?|\n", "&#10;", f"<!ENTITY {entity['name']} {entity['value']}>"))
        self._doctype = f"<!DOCTYPE file [{''.join(declarations)}]>"
        self._pieces.append(_line_ends(tag[0]))

    def _escape(self, start: int, end: int) -> str:
        return _SPECIAL.sub(lambda found: self._escaped(found, start + found.start()), self._text[start:end])

    def _escaped(self, found: re.Match[str], position: int) -> str:
        text, entity = found[0], found["entity"]
        if entity in self._entities or text.startswith("&#"):
            return text
        line = self._line_at(position)
        if text.startswith("<!"):
            return self._hidden(text, line)
        if entity and (characters := html5.get(entity + ";")):
            self._problems.warn(
                line, f"{text} is HTML, not XML, and was read as the character that it names."
            )
            return "".join(f"&#{ord(character)};" for character in characters)
        bare, escaped = {"<": ("<", "&lt;"), "&": ("&", "&amp;"), "]": ("]]>", "]]&gt;")}[text[0]]
        self._problems.warn(
            line, f"A bare {bare} was read as text. Write {escaped} so that other tools can too."
        )
        return escaped + text[len(bare) :]

    def _hidden(self, text: str, line: int) -> str:
        is_comment = text.startswith("<!--")
        what, end = ("comment", "-->") if is_comment else ("CDATA section", "]]>")
        if not text.endswith(end):
            self._problems.error(
                line, f"This {what} is never closed, and hides the rest of the file. Add {end}."
            )
            return ""
        if not is_comment:
            return text
        if (at := text.find("--", 4, -2)) >= 0:
            line += text.count(self._newline, 0, at)
            self._problems.warn(
                line, "XML forbids -- in a comment. It was read, but other tools will refuse it."
            )
        return f"<!--{_line_ends(text)}-->"


def _line_ends(text: str) -> str:
    return "\n" * (text.count("\n") or text.count("\r"))
