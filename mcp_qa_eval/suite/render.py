"""Writes a first question file."""

import json
import re

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.suite.quoting import xml_attribute, xml_text

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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
