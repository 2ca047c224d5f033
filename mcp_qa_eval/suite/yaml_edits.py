"""Edits of a YAML or JSON question file, in the layout that it has."""

import re
from collections.abc import Sequence

from mcp_qa_eval.core.json_values import JsonObject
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
    case_fields,
    is_literal,
    proof_steps,
    yaml_flow,
    yaml_json,
    yaml_lines,
)
from mcp_qa_eval.suite.tree import Node, Problems

_PLAIN = re.compile(r"(?:\w|-\d)(?:[\w .@/+%()-]*[\w.%)])?")


def add_yaml_proof(file: EditedFile, case: Node, proof: Proof, match: Match | None) -> None:
    _add_entries(file, case, {**({"match": match.kind} if match else {}), "proof": proof_steps(proof)})


def add_yaml_cases(file: EditedFile, questions: Sequence[Question], target: str | None) -> None:
    from mcp_qa_eval.suite.yaml_tree import parse_yaml

    root = parse_yaml(file.source.text, Problems())
    new = [case_fields(question) for question in questions]
    whole = {**({"target": target} if target else {}), "cases": new}
    cases = root.child("cases")
    if cases and not cases.children and not cases.flow and cases.span:
        _add_block(file, cases.span[1], new, indent_at(file.source.text, cases.span[1]) + "  ")
    elif cases:
        _add_entries(file, cases, new)
    elif root.extent:
        _add_entries(file, root, whole)
    else:
        add_at_end(file, yaml_lines(whole, file.source.encoding.name, "  ", "- "))


def _add_entries(file: EditedFile, node: Node, new: JsonObject | list[JsonObject]) -> None:
    text, (start, end) = file.source.text, extent(node)
    if node.flow:
        _add_flow(file, node, new)
    elif node.form == "list":
        _add_block(file, end, new, indent_at(text, start))
    else:
        _add_block(file, end, new, " " * len(line_before(text, start)))


def _add_block(file: EditedFile, end: int, new: JsonObject | list[JsonObject], indent: str) -> None:
    text = file.source.text
    first = re.search(r"(?:^|[\r\n])( *)(- +)[^\s#]", text)
    unit, dash = first.groups() if first else ("  ", "- ")
    lines = yaml_lines(new, file.source.encoding.name, unit, dash)
    if isinstance(new, list) and re.search(rf"(?>\r\n|\r|\n){{2}}{indent}- ", text):
        lines = [each for line in lines for each in (["", line] if line.startswith("-") else [line])]
    # A comment that is indented further is about what stands above it.
    rest = re.compile(rf"[^\r\n]*(?:\r?\n{indent} +#[^\r\n]*)*")
    at = next(rest.finditer(text, end - len(space_before(text, end)))).end()
    file.insert(at, below(lines, indent))


def _add_flow(file: EditedFile, node: Node, new: JsonObject | list[JsonObject]) -> None:
    text, encoding, (start, end) = file.source.text, file.source.encoding.name, extent(node)
    is_json = re.match(r'[\s\[]*(?:\{\s*["}]|\])', text) is not None
    found = re.search(r"[\r\n]([ \t]+)\S", text)
    unit = found[1] if found else "  "
    is_empty, is_tall = start == end, line_breaks(text[start:end]) > 0
    indent = indent_at(text, start) + unit if is_empty else indent_at(text, end)
    if is_tall and (first := re.search(r"[\r\n]([ \t]*)[^\s#]", text[start:end])):
        indent = first[1]
    space = "\n" + indent if is_tall or is_empty else " "
    pieces = []
    for entry in [[each] for each in new] if isinstance(new, list) else [{key: new[key]} for key in new]:
        if is_json:
            spelt = yaml_json(entry, encoding, None if space == " " else unit).replace("\n" + unit, space)
        else:
            spelt = yaml_flow(entry, encoding)
        pieces.append(space + spelt[1:-1].strip())
    closing = "\n" + indent_at(text, start) if is_empty and is_json else ""
    file.insert(end, ("" if is_empty else ",") + ",".join(pieces) + closing)


def yaml_answer(old: str, new: str, source: Source) -> str:
    literal = all(character == "\n" or is_literal(character, source.encoding.name) for character in new)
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
    escaped = yaml_json(new, source.encoding.name)
    return escaped + after if old else f" {escaped}"
