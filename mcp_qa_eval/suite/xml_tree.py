"""XML text in, located tree out."""

import re
import textwrap
from typing import TYPE_CHECKING

from mcp_qa_eval.suite.tree import Mistake, Node, Problems
from mcp_qa_eval.suite.xml_pairs import as_cases
from mcp_qa_eval.suite.xml_repair import Repair

if TYPE_CHECKING:
    from lxml.etree import _Element

_VERBATIM = re.compile(r"(?:\s|(?><!--.*?-->))*+<!\[CDATA\[[ \t]*+\S", re.DOTALL)


def parse_xml(text: str, problems: Problems) -> Node:
    repair = Repair(text, problems)
    elements = _elements(repair.xml, problems)
    if len(elements) != len(repair.elements):
        raise Mistake(None, "No question could be read, because the XML is not well-formed.")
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
            raise Mistake(None, "The file is over the limit of entity expansion. Write the text out.")
        if fault.type_name == "ERR_RESOURCE_LIMIT" or "huge" in fault.message.lower():
            raise Mistake(fault.line, "One text or attribute is over the limit of 10 MB. Shorten it.")
        if fault.domain_name != "NAMESPACE" and fault.level_name != "WARNING":
            problems.error(fault.line, f"This is not well-formed XML: {fault.message.strip()}.")
    return [] if root is None else list(root.iter("{*}*"))
