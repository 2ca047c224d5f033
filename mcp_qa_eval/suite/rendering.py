"""Spells questions and proofs as XML and YAML.

Lines come in lists, so that a caller can indent them and leave a text's own line breaks alone.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Assume, Call, Let, Proof, Question

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# What any YAML reader takes for text with no quotes around it.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[^\W\d](?:(?!: | #).)*(?<![: ])")


def render_proof(proof: Proof) -> str:
    return "\n".join(proof_lines(proof))


def render_file(questions: Sequence[Question], target: str | None) -> str:
    """A whole XML file, to be saved as UTF-8."""
    pairs = [line for question in questions for line in pair_lines(question)]
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *root_lines(pairs, target), ""])


def case_fields(question: Question) -> JsonObject:
    return _given(
        {
            "id": question.id if question.named else None,
            "category": question.category,
            "question": question.prompt.strip(),
            "answer": question.expected and question.expected.strip(),
            "match": question.match and question.match.kind,
            "proof": question.proof and proof_steps(question.proof),
        }
    )


def proof_steps(proof: Proof) -> list[JsonObject]:
    return [*(_given(_step(step)) for step in proof.steps), {"derive": proof.derive}]


def _step(step: Call | Let | Assume) -> JsonObject:
    if isinstance(step, Let):
        return {"let": step.expression, "as": step.name}
    if isinstance(step, Assume):
        return {"assume": step.expression, "that": step.premise}
    return {
        "call": step.tool,
        "as": step.name,
        "each": step.each,
        **(dict(step.paging) if step.paging else {}),
        "arguments": step.arguments or None,
        "computed": step.computed or None,
    }


def _given(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}


def root_lines(pairs: Iterable[str], target: str | None) -> list[str]:
    return _nested("evaluation", _attributes({"target": target}, "ascii"), pairs, "  ")


def pair_lines(
    question: Question, encoding: str = "utf-8", unit: str = "  ", xmlns: str | None = None
) -> list[str]:
    fields = case_fields(question)
    lines = [_element("question", {}, fields["question"], encoding)]
    if "answer" in fields:
        lines.append(_element("answer", {"match": fields.get("match")}, fields["answer"], encoding))
    if question.proof:
        lines += proof_lines(question.proof, encoding, unit)
    attributes = {"id": fields.get("id"), "category": question.category, "xmlns": xmlns}
    return _nested("qa_pair", _attributes(attributes, encoding), lines, unit)


def proof_lines(proof: Proof, encoding: str = "utf-8", unit: str = "  ") -> list[str]:
    return _nested("proof", "", (_xml_step(step, encoding) for step in proof_steps(proof)), unit)


def _xml_step(step: JsonObject, encoding: str) -> str:
    name = next(iter(step))
    value = step.pop(name)
    if name != "call":
        return _element(name, step, value, encoding)
    arguments, computed = step.pop("arguments", None), step.pop("computed", {})
    sent = json.dumps(arguments, ensure_ascii=False) if arguments else ""
    body = xml_text(_NOT_XML.sub(lambda found: _yaml_escape(found[0]), sent), encoding)
    body += "".join(_element("arg", {"name": key}, text, encoding) for key, text in computed.items())
    opening = "<call" + _attributes({"tool": value, **step}, encoding)
    return f"{opening}>{body}</call>" if body else f"{opening}/>"


def _nested(name: str, attributes: str, lines: Iterable[str], unit: str) -> list[str]:
    return [f"<{name}{attributes}>", *(unit + line for line in lines), f"</{name}>"]


def _element(name: str, attributes: JsonObject, text: str, encoding: str) -> str:
    return f"<{name}{_attributes(attributes, encoding)}>{xml_text(fit_for_xml(text), encoding)}</{name}>"


def _attributes(values: JsonObject, encoding: str) -> str:
    return "".join(
        f" {name}={xml_attribute(fit_for_xml(value), encoding)}" for name, value in _given(values).items()
    )


def fit_for_xml(text: str) -> str:
    if found := _NOT_XML.search(text):
        raise SetupError(f"XML can't hold the character {found[0]!a}. Use a value without it.")
    return text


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


def _escaped(text: str, also: str, encoding: str) -> str:
    references = {ord(character): f"&#{ord(character)};" for character in also}
    escaped = text.translate({ord("&"): "&amp;", ord("<"): "&lt;", **references}).replace("]]>", "]]&gt;")
    return escaped.encode(encoding, "xmlcharrefreplace").decode(encoding)


def yaml_lines(value: JsonObject | list[JsonObject], encoding: str, unit: str, dash: str) -> list[str]:
    """In block style. `unit` indents a list under its key, and `dash` starts each of its entries."""
    lines = []
    if isinstance(value, list):
        for entry in value:
            first, *rest = yaml_lines(entry, encoding, unit, dash)
            lines += [dash + first, *(" " * len(dash) + line for line in rest)]
        return lines
    for key, each in value.items():
        if isinstance(each, list):
            lines += [f"{key}:", *(unit + line for line in yaml_lines(each, encoding, unit, dash))]
        else:
            lines.append(f"{key}: {each if _is_plain(each, encoding) else yaml_flow(each, encoding)}")
    return lines


def yaml_flow(value: Any, encoding: str) -> str:
    if isinstance(value, dict):
        entries = (f"{yaml_flow(key, encoding)}: {yaml_flow(each, encoding)}" for key, each in value.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(yaml_flow(each, encoding) for each in value) + "]"
    if _is_plain(value, encoding) and not re.search(r"[][{},?:]", value):
        return str(value)
    return yaml_json(value, encoding)


def yaml_json(value: Any, encoding: str, unit: str | None = None) -> str:
    """JSON, with an escape for each character that YAML or the encoding would not keep."""
    return "".join(
        character if character in "\n\t" or is_literal(character, encoding) else _yaml_escape(character)
        for character in json.dumps(value, ensure_ascii=False, indent=unit)
    )


def _yaml_escape(character: str) -> str:
    return f"\\u{ord(character):04x}" if character <= "\uffff" else f"\\U{ord(character):08x}"


def _is_plain(value: Any, encoding: str) -> bool:
    if not (isinstance(value, str) and _PLAIN.fullmatch(value)):
        return False
    return all(is_literal(character, encoding) for character in value)


def is_literal(character: str, encoding: str) -> bool:
    return character.isprintable() and _fits(character, encoding)


def _fits(character: str, encoding: str) -> bool:
    return character.encode(encoding, "ignore").decode(encoding) == character
