"""Parses XML into a located tree, and finds its pairs whatever they are called."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from mcp_qa_eval.suite.tree import ANSWERS, PAIR, Node, ParseError, Problems
from mcp_qa_eval.suite.xml_repair import Repair

if TYPE_CHECKING:
    from lxml.etree import _Element


_VERBATIM = re.compile(r"(?:\s|(?><!--.*?-->))*+<!\[CDATA\[[ \t]*+\S", re.DOTALL)
_PROMPTS = ("question", "prompt", "question_text", "query", "input", "task", "text", "q")
_PAIRS = (PAIR, "qapair", "qa", "pair", "case", "test", "test_case", "testcase", "question", "task")
_GROUPS = ("category", "group", "section")


def parse_xml(text: str, problems: Problems) -> Node:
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
    return as_cases(repair.elements[0], problems)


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
    cases = list(_pairs(file, None, problems))
    settings = [
        child
        for root in file.elements
        for child in root.children
        if child.form == "attribute" and (child.key == "target" or not _is_pair(root))
    ]
    if not cases and file.elements:
        names = dict.fromkeys(node.shown for root in file.elements for node in (root, *root.elements))
        problems.error(
            file.elements[0].line,
            f"Found {', '.join(list(names)[:6])}, but no <qa_pair> with a <question> and an <answer>.",
        )
    return Node("evaluation", 1, "element", children=[*settings, Node("cases", 1, "list", children=cases)])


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
            if node.key != "description" and node.text.endswith(("?", "？")):
                advice = "Make it the <question> of a <qa_pair>."
                problems.warn(node.line, f"{node.shown} looks like a question, and was not read. {advice}")
            yield from _pairs(node, _category_of(node) or category, problems)
    yield from _flush(loose, category, problems)


def _flush(pair: Node | None, category: Node | None, problems: Problems) -> Iterator[Node]:
    if pair is not None:
        yield _case(pair, category)
        inner = [child for child in pair.children if child.children and _holds_question(child)]
        if inner := [child for child in inner if child.key not in _PROMPTS]:
            yield from _pairs(replace(pair, children=inner), category, problems)


def _is_text(node: Node) -> bool:
    return not node.children or not node.elements


def _awaits_answer(pair: Node | None) -> bool:
    return pair is not None and not any(child.key in ANSWERS for child in pair.children)


def _holds_question(node: Node) -> bool:
    return any(child.key in (PAIR, "question") or _holds_question(child) for child in node.elements)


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
    return bool(questions or answers or (prompted and (node.key in _PAIRS or "a" in keys)))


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
    """The question and the answer under those names, with their attributes beside them."""
    children = [child for child in pair.children if not _is_remark(child)]
    keys = [child.key for child in children]
    for wanted, names in (("question", _PROMPTS), ("answer", (*ANSWERS, "a"))):
        at = next((keys.index(name) for name in names if name in keys), None)
        if at is None:
            continue
        found = children[at]
        if found.children or keys[at] != wanted:
            inner = found.elements
            wraps = len(inner) == 1 and inner[0].key in ("text", "value") and not found.text
            own = inner[0] if wraps else found
            children[at] = Node(found.name, own.line, own.form, own.text, own.elements, own.span)
            children[at].key = wanted
            children += [
                child
                for child in found.children
                if child.form == "attribute" and not (child.key == "id" and "id" in keys)
            ]
    case = Node(pair.name, pair.line, "element", children=children)
    if pair.key == "question" and pair.text and not case.child("question"):
        children.append(Node("question", pair.line, "element", pair.text))
    if category and not case.child("category"):
        children.append(category)
    return case
