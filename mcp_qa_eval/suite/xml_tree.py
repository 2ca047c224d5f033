"""Parses XML into a located tree, and finds its pairs whatever they are called."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from mcp_qa_eval.suite.tree import ANSWERS, CASE_NEEDS, PAIR, Node, ParseError, Problems, listed
from mcp_qa_eval.suite.xml_repair import Repair

if TYPE_CHECKING:
    from lxml.etree import _Element


_VERBATIM = re.compile(r"(?:\s|(?><!--.*?-->))*+<!\[CDATA\[[ \t]*+\S", re.DOTALL)
_PROMPTS = ("question", "prompt", "question_text", "query", "input", "task", "text", "q")
_PAIRS = (PAIR, "qapair", "qa", "pair", "case", "test", "test_case", "testcase", "question", "task")
_GROUPS = ("category", "group", "section")
_METADATA = ("metadata", "meta", "info", "description", "notes", "config", "settings", "setup", "server")
# Beside a question these are its answer. Elsewhere they say nothing.
_REPLIES = ("a", "response")
# Too vague to be read as the answer, but they leave in doubt which element is. <b> follows <a> in a quiz.
_MAYBE_ANSWERS = ("result", "output", "solution", "correct", "b")


def parse_xml(text: str, problems: Problems) -> Node:
    return as_cases(parse_elements(text, problems), problems)


def parse_elements(text: str, problems: Problems) -> Node:
    """The elements as they are written, under one more root."""
    repair = Repair(text, problems)
    elements = _elements(repair.xml, problems)
    if len(elements) != len(repair.elements):
        raise ParseError(None, "No question could be read, because the XML is not well-formed.")
    nodes = dict(zip(elements, repair.elements, strict=True))
    for (element, node), tag in zip(nodes.items(), repair.tags, strict=True):
        pieces = [element.text or ""]
        for name, value in element.items():
            if ":" not in name and "{" not in name:
                node.children.append(Node(name, node.line, "attribute", value, span=tag))
        for child in element:
            pieces.append(child.tail or "")
            if child in nodes:
                node.children.append(nodes[child])
        node.text = "".join(pieces).strip()
        if "\n" in node.text and not (node.span and _VERBATIM.match(text, node.span[0])):
            first, _, rest = "".join(pieces).partition("\n")
            node.text = f"{first}\n{textwrap.dedent(rest)}".strip()
    return repair.elements[0]


def _elements(xml: str, problems: Problems) -> list["_Element"]:
    from lxml import etree

    parser = etree.XMLParser(
        resolve_entities="internal", no_network=True, load_dtd=False, remove_comments=True, recover=True
    )
    root = etree.fromstring(xml.encode(), parser)
    for fault in parser.error_log:
        if "amplification" in fault.message or (
            "entity" in fault.message.lower()
            and (fault.type_name in ("ERR_ENTITY_LOOP", "ERR_RESOURCE_LIMIT"))
        ):
            raise ParseError(None, "The file is over the limit of entity expansion. Write the text out.")
        if fault.type_name == "ERR_RESOURCE_LIMIT" or "huge" in fault.message.lower():
            raise ParseError(fault.line, "One text or attribute is over the limit of 10 MB. Shorten it.")
        if fault.domain_name != "NAMESPACE" and fault.level_name != "WARNING":
            problems.error(fault.line, f"This is not well-formed XML: {fault.message.strip()}.")
    return [] if root is None else list(root.iter("{*}*"))


def as_cases(file: Node, problems: Problems) -> Node:
    cases = list(_pairs(file, None, problems)) if _holds_case(file) else []
    settings = [
        child
        for root in file.elements
        for child in root.children
        if child.form == "attribute" and (child.key == "target" or not _is_pair(root))
    ]
    if not cases and not all(map(_is_blank, file.elements)):
        found = listed(node for node in file.descendants() if node.form == "element")
        problems.error(file.elements[0].line, f"Found {found}, but no <qa_pair>. {CASE_NEEDS}")
    return Node("evaluation", 1, "element", children=[*settings, Node("cases", 1, "list", children=cases)])


def _is_blank(node: Node) -> bool:
    """It awaits its first case, as opposed to holding something else."""
    return not node.text and all(
        each.key in (*_METADATA, "title") or _is_blank(each) for each in node.elements
    )


def home_of_pairs(file: Node, start: int, end: int) -> tuple[Node, bool]:
    """Where a pair belongs that follows the cases in this stretch, and whether it would get a category."""

    def around(parent: Node) -> Node | None:
        spans = ((node, node.extent) for node in parent.elements if node.extent)
        return next((node for node, (first, last) in spans if first < start and end < last), None)

    if (home := around(file)) is None:
        home = file.elements[-1]
        if home.key in (*_PAIRS, *ANSWERS) or not (_holds_case(home) or _is_blank(home)):
            raise ParseError(home.line, "The questions have no root element. Put <evaluation> around them.")
    labelled = _category_of(home) is not None
    while (inner := around(home)) and not _category_of(inner):
        home = inner
    return home, labelled


def _pairs(parent: Node, category: Node | None, problems: Problems) -> Iterator[Node]:
    """`parent` is not a pair, but may hold pairs, or questions and answers with no pair around them."""
    loose: Node | None = None
    for node in parent.elements:
        if _is_pair(node):
            yield from _flush(loose, category, problems)
            loose = None
            yield from _flush(node, category, problems)
        elif _is_text(node) and (
            node.key == "question" or (node.key in ANSWERS and not _awaits_answer(loose))
        ):
            yield from _flush(loose, category, problems)
            loose = Node(PAIR, node.line, "element", children=[node])
        elif loose and not _holds_question(node):
            loose.children.append(node)
        else:
            yield from _flush(loose, category, problems)
            loose = None
            if _holds_case(node):
                yield from _pairs(node, _category_of(node) or category, problems)
            elif _may_be_case(node):
                _warn_unread(node, problems)
    yield from _flush(loose, category, problems)


def _flush(pair: Node | None, category: Node | None, problems: Problems) -> Iterator[Node]:
    if pair is None:
        return
    yield _case(pair, category)
    inner = [child for child in pair.children if child.children and child.key not in _PROMPTS]
    if nested := [child for child in inner if _holds_question(child)]:
        yield from _pairs(replace(pair, children=nested), category, problems)
    for child in inner:
        if not _holds_question(child) and any(map(_has_prompt, (child, *child.descendants()))):
            _warn_unread(child, problems)


def _warn_unread(node: Node, problems: Problems) -> None:
    inside = f", with {listed(node.descendants())}," if node.children else ""
    problems.warn(node.line, f"{node.shown}{inside} was not read. {CASE_NEEDS}")


def _may_be_case(node: Node) -> bool:
    """For an element outside any pair. Only a lone value, such as a title, and metadata are surely none."""
    texts = [each for each in (node, *node.descendants()) if each.text]
    if any(each.key != "description" and each.text.endswith(("?", "？")) for each in texts):
        return True
    named = any(each.key in (*_PAIRS, *_PROMPTS, "eval", "item") for each in texts)
    return node.key not in _METADATA and (named or len(texts) > 1)


def _has_prompt(node: Node) -> bool:
    return any(child.key == "prompt" or node.key in _PAIRS for child in node.elements)


def _is_text(node: Node) -> bool:
    return not node.children or not node.elements


def _awaits_answer(pair: Node | None) -> bool:
    return pair is not None and not any(child.key in ANSWERS for child in pair.children)


def _holds_question(node: Node) -> bool:
    return any(child.key in (PAIR, "question") or _holds_question(child) for child in node.elements)


def _holds_case(node: Node) -> bool:
    return any(
        _is_pair(child) or (_is_text(child) and child.key in ("question", *ANSWERS)) or _holds_case(child)
        for child in node.elements
    )


def _is_pair(node: Node) -> bool:
    if node.key == PAIR or not node.children:
        return node.key == PAIR
    if any(child.key == PAIR for child in node.children):
        return False
    keys = [child.key for child in node.children if _is_text(child)]
    questions, answers = keys.count("question"), max(map(keys.count, ANSWERS))
    if questions > 1 or answers > 1:
        return False
    if node.key == "question":
        return bool(answers or node.elements)
    prompted = any(key in _PROMPTS for key in keys)
    replied = any(key in _REPLIES for key in keys)
    return bool(questions or answers or (prompted and (node.key in _PAIRS or replied)))


def _category_of(group: Node) -> Node | None:
    keys = ("category", "name") if group.key in _GROUPS else ("category",)
    label = next((child for key in keys if (child := group.child(key)) and child.text), None)
    return label and replace(label, name="category")


def _is_remark(child: Node) -> bool:
    """Other tools use these two names for notes: what a question tests, and the calls that it needs."""
    if child.key == "tools":
        return any(tool.children or tool.form == "attribute" for tool in child.children)
    return child.key == "intent" and not child.children and " " in child.text


def _case(pair: Node, category: Node | None) -> Node:
    """The question and the answer under those keys, with their attributes beside them.

    Where several could be one of the two, each gets its key, so that the reader refuses the case.
    """
    children = [child for child in pair.children if not _is_remark(child)]
    if pair.key in _PROMPTS and pair.text and not pair.child("question"):
        children.append(Node(pair.name, pair.line, "element", pair.text))
    keys = [child.key for child in children]
    settled = {child.key for child in pair.elements}
    for wanted, names, doubts in (
        ("question", _PROMPTS, ()),
        ("answer", (*ANSWERS, *_REPLIES), _MAYBE_ANSWERS),
    ):
        if not any(key in names for key in keys):
            continue
        candidates = (wanted,) if wanted in settled else (*names, *doubts)
        for at in [at for at, key in enumerate(keys) if key in candidates]:
            found = children[at]
            inner = found.elements
            wraps = len(inner) == 1 and inner[0].key in ("text", "value") and not found.text
            own = inner[0] if wraps else found
            children[at] = Node(
                found.name, own.line, own.form, own.text, own.elements, own.span, found.extent
            )
            children[at].key = wanted
            children += [
                child
                for child in found.children
                if child.form == "attribute" and not (child.key == "id" and "id" in keys)
            ]
    if category and not any(child.key == "category" for child in children):
        children.append(category)
    first, last = (pair, pair) if pair.extent else (pair.children[0], pair.children[-1])
    extent = first.extent and last.extent and (first.extent[0], last.extent[1])
    return Node(pair.name, pair.line, "element", children=children, extent=extent)
