"""XML text in, located tree out."""

import textwrap

from mcp_qa_eval.suite.tree import Mistake, Node, Problems
from mcp_qa_eval.suite.xml_pairs import as_cases
from mcp_qa_eval.suite.xml_repair import Repair


def parse_xml(text: str, problems: Problems) -> Node:
    from lxml import etree

    repair = Repair(text, problems)
    parser = etree.XMLParser(
        resolve_entities="internal", no_network=True, load_dtd=False, remove_comments=True, recover=True
    )
    root = etree.fromstring(repair.xml.encode(), parser)
    for fault in parser.error_log:
        if "amplification" in fault.message or fault.type_name == "ERR_ENTITY_LOOP":
            raise Mistake(None, "The file is over the limit of entity expansion. Write the text out.")
        if fault.type_name == "ERR_RESOURCE_LIMIT" or "XML_PARSE_HUGE" in fault.message:
            raise Mistake(fault.line, "One text or attribute is over the limit of 10 MB. Shorten it.")
        if fault.domain_name != "NAMESPACE" and fault.level_name != "WARNING":
            problems.error(fault.line, f"This is not well-formed XML: {fault.message.strip()}.")
    elements = [] if root is None else list(root.iter("{*}*"))
    if len(elements) != len(repair.elements):
        raise Mistake(None, "No question could be read, because the XML is not well-formed.")

    nodes = dict(zip(elements, repair.elements, strict=True))
    for element, node in nodes.items():
        own = element.text or ""
        for name, value in element.items():
            if ":" not in name and "{" not in name:
                node.children.append(Node(name, node.line, "attribute", value))
        for child in element:
            own += child.tail or ""
            if child in nodes:
                node.children.append(nodes[child])
        verbatim = node.span is not None and text.startswith("<![CDATA[", node.span[0])
        node.text = _dedented(own, verbatim)
    return as_cases(repair.elements[0], problems)


def _dedented(text: str, verbatim: bool) -> str:
    first, newline, rest = text.partition("\n")
    if not newline or (verbatim and first.strip()):
        return text.strip()
    return f"{first}\n{textwrap.dedent(rest)}".strip()
