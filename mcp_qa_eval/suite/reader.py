"""Reads a question file, in XML or YAML."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcp_qa_eval.checks.matchers import as_boolean, as_number
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Match, Proof, Question, QuestionFile
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.validation import check_format
from mcp_qa_eval.core.variables import names_in
from mcp_qa_eval.suite import placeholders
from mcp_qa_eval.suite.files import Source, display_name, load
from mcp_qa_eval.suite.rendering import fit_for_xml
from mcp_qa_eval.suite.tree import (
    CASE_NEEDS,
    MAX_QUESTIONS,
    Node,
    ParseError,
    Problems,
    listed,
    too_many_questions,
)
from mcp_qa_eval.suite.values import regex_fault
from mcp_qa_eval.suite.vocabulary import CASE, FILE, ProofSteps
from mcp_qa_eval.suite.xml_tree import parse_elements, parse_xml

FORMAT = 1
GRADED_BY = ("answer", "checks", "script", "intent", "live")
_AS_GIVEN = ("live", "proof", "writes", "tools", "approve", "max_steps", "layer", "intent", "skill")

_OPTIONS = {"tolerance": "number", "separator": "list", "accept": "one-of"}
_RUBRIC = re.compile(r"(?:Requires|Should|Must|Use|The (?:agent|model|response|answer|reply)) [a-z]")


def read_file(path: Path) -> QuestionFile:
    """A fault in the file is one of its problems, never an exception."""
    name, problems = display_name(path), Problems()
    target, questions = None, []
    try:
        target, cases = parse(load(path), problems)
        questions = [question for question, _ in questions_of(cases, name, problems)]
    except ParseError as error:
        problems.error(error.line, str(error))
    except SetupError as error:
        problems.error(None, str(error))
    if not questions and not problems.errors:
        problems.error(
            None, "The file holds no questions. Add a <qa_pair> in XML, or one of `cases` in YAML."
        )
    return QuestionFile(
        path=path, name=name, target=target, questions=tuple(questions), problems=problems.in_order(name)
    )


def parse(source: Source, problems: Problems) -> tuple[str | None, list[Node]]:
    """The file's target and its cases."""
    if source.encoding.warning:
        problems.warn(None, source.encoding.warning)
    if source.is_xml:
        root = parse_xml(source.text, problems)
    else:
        from mcp_qa_eval.suite.yaml_tree import parse_yaml

        root = parse_yaml(source.text, problems)
    if root.text:
        raise ParseError(
            root.line, "This is not a question file. Write <evaluation> in XML, or `cases:` in YAML."
        )
    cases = root.child("cases")
    settings = FILE.values(replace(root, children=[c for c in root.children if c is not cases]), problems)
    check_format("The file", settings.get("format"), FORMAT)
    if cases and cases.form != "list":
        raise ParseError(cases.line, "cases takes a list. Start each case with '- '.")
    if cases and len(cases.children) > MAX_QUESTIONS:
        raise too_many_questions()
    return settings.get("target"), cases.children if cases else []


def questions_of(cases: list[Node], file: str, problems: Problems) -> Iterator[tuple[Question, Node]]:
    by_id: dict[str, Question] = {}
    by_text: dict[str, Question] = {}
    for position, node in enumerate(cases, 1):
        if node.form not in ("element", "mapping"):
            problems.error(node.line, "A case takes keys, such as question and answer.")
        elif node.is_xml and not node.child("question"):
            problems.error(node.line, f"{node.shown} {_lacks(node, '<question>')}. {CASE_NEEDS}")
        elif question := _question(node, file, str(position), problems):
            if (first := by_id.setdefault(question.id, question)) is not question:
                why = "" if first.named and question.named else " (one with no id is known by its position)"
                message = (
                    f'Duplicate id "{question.id}": it is on line {first.line} too{why}. Give each its own.'
                )
                problems.error(question.line, message)
            text = " ".join(question.prompt.split())
            if not question.named and (first := by_text.setdefault(text, question)) is not question:
                message = (
                    f"Line {first.line} asks the same. Give each an id, so that runs can tell them apart."
                )
                problems.warn(question.line, message)
            yield question, node


def _question(node: Node, file: str, position: str, problems: Problems) -> Question | None:
    errors = problems.errors
    given = CASE.values(node, problems)
    if "question" not in given:
        return None
    label = f"Question {shorten(given.get('id', position), 40)}"
    line = (node.child("answer") or node).line
    match = unscorable = None
    try:
        match = match_of(given, line)
        if problems.errors == errors:
            _require_grading(node, given, label)
        unscorable = _unfilled(node, given, match, label, problems)
        if not unscorable and "answer" in given:
            _inspect(given["answer"], match, line, label, "proof" in given, problems)
    except ParseError as error:
        problems.error(error.line, str(error))
    if problems.errors > errors:
        unscorable = "it has an error" if any(map(node.child, GRADED_BY)) else "it has no answer"
    return Question(
        file=file,
        id=given.get("id", position),
        named="id" in given,
        line=node.line,
        prompt=given["question"],
        expected=given.get("answer"),
        category=given.get("category") or None,
        match=match,
        unscorable=unscorable,
        checks=tuple(filter(None, given.get("checks", ()))),
        script=tuple(filter(None, given.get("script", ()))),
        **{key: given[key] for key in _AS_GIVEN if key in given},
    )


def _unfilled(
    node: Node, given: dict[str, Any], match: Match | None, label: str, problems: Problems
) -> str | None:
    """Why the case is unscorable, if it is. Asking for `exact` or `regex` says that a TODO is meant."""
    answer = given.get("answer")
    # No model is asked the question of a scripted case.
    if given.get("script") or (answer and match and match.kind in ("exact", "regex")):
        return None
    if answer == "":
        field, why, fix = "answer", "its answer is empty", "Pin the real one, or use a judge check."
    elif answer and placeholders.in_answer(answer):
        field, why = "answer", f'its answer is a placeholder: "{shorten(answer, 50)}"'
        fix = "Pin the real one, or use a judge check."
    elif blank := placeholders.in_question(given["question"]):
        field, why = "question", f'its question holds a placeholder: "{shorten(blank, 50)}"'
        fix = "Fill it in. If it is meant as written, set match to exact, or put a {{name}} in backticks."
    else:
        return None
    problems.warn((node.child(field) or node).line, f"{label} is unscorable: {why}. {fix}")
    return why


def _inspect(
    answer: str, match: Match | None, line: int, label: str, proven: bool, problems: Problems
) -> None:
    if match and (match.kind == "regex" or not names_in(answer)) and (fault := unusable(answer, match)):
        raise ParseError(line, fault)
    if not match and not proven and (unseen := re.search(r"[\xa0\u202f\u200b\xad]", answer)):
        problems.warn(
            line,
            f"{label} has the invisible character {unseen[0]!a} in its answer, which a reply is unlikely "
            "to have. Retype the answer, or set match to loose.",
        )
    if not match and not proven and is_prose(answer):
        problems.warn(
            line,
            f"{label} has prose for an answer, which a reply is unlikely to equal. Ask for one short "
            "value, or make it the rubric of a judge check and run with --judge.",
        )


def _require_grading(node: Node, given: dict[str, Any], label: str) -> None:
    if given.get("live"):
        _check_live(node, given, label)
    if "answer" in given or given.get("live"):
        if given.get("script"):
            raise ParseError(
                node.line, f"{label} has a script, so no model gives an answer. Use result or expect."
            )
        return
    wanted = "<answer>" if node.is_xml else "answer"
    if not any(map(given.get, GRADED_BY)):
        if "proof" in given:
            raise ParseError(
                node.line,
                f"{label} {_lacks(node, wanted)}, so nothing can grade it. "
                "Add one, or set live to true for its proof to give it at each trial.",
            )
        fix = f"{CASE_NEEDS} Or add" if node.is_xml else "Add one, a script, or"
        raise ParseError(
            node.line,
            f"{label} {_lacks(node, wanted)}, so nothing can grade it. "
            f"{fix} checks such as a judge's rubric.",
        )
    if dependent := [key for key in ("proof", "match", "tolerance", "separator", "accept") if key in given]:
        raise ParseError(
            node.line, f"{label} has {dependent[0]} but no {wanted} for it to apply to. Add one."
        )


def _check_live(node: Node, given: dict[str, Any], label: str) -> None:
    if "answer" in given:
        fault = "so its proof gives the answer. Remove the answer, or live"
    elif "proof" not in given:
        fault = "but has no proof to give its answer. Add one, or remove live and pin an answer"
    elif given.get("match") == "regex":
        fault = "so its answer is a value and not a regex. Use another matcher"
    else:
        return
    raise ParseError(node.line, f"{label} is live, {fault}.")


def _lacks(case: Node, wanted: str) -> str:
    return f"has {listed(case.elements)} but no {wanted}" if case.elements else f"has no {wanted}"


def is_prose(answer: str) -> bool:
    words = len(answer.split(maxsplit=7))
    return words >= 7 or (words >= 4 and _RUBRIC.match(answer) is not None)


def match_of(given: dict[str, Any], line: int) -> Match | None:
    """An option implies its matcher: a tolerance means a number."""
    options = [option for option in _OPTIONS if option in given]
    kind: Any = given.get("match") or (_OPTIONS[options[0]] if options else None)
    if kind is None:
        return None
    for option in options:
        if _OPTIONS[option] != kind:
            raise ParseError(
                line, f"{option} belongs to the matcher {_OPTIONS[option]}, not {kind}. Remove one."
            )
    if kind == "one-of" and not given.get("accept"):
        raise ParseError(
            line, "one-of needs the other right answers, each in an accept. A | never means 'or'."
        )
    tolerance = given.get("tolerance", "0")
    relative = tolerance.endswith("%")
    return Match(
        kind=kind,
        tolerance=float(tolerance.rstrip("% ")) / (100 if relative else 1),
        relative=relative,
        separator=given.get("separator", ",").replace("\\n", "\n").replace("\\t", "\t"),
        alternatives=given.get("accept", ()),
    )


def unusable(answer: str, match: Match) -> str | None:
    """Why this matcher can do nothing with this answer."""
    if match.kind == "number" and as_number(answer) is None:
        return (
            f'The answer "{shorten(answer, 40)}" is not a number. Write it as 1234.5, or use another matcher.'
        )
    if match.kind == "boolean" and as_boolean(answer) is None:
        return f'The answer "{shorten(answer, 40)}" is not true, false, yes or no. Use another matcher.'
    if match.kind == "list" and not answer.replace(match.separator, "").strip():
        return "The answer is a list with no items. Use another matcher."
    return regex_fault(answer) if match.kind == "regex" else None


def read_proof(xml: str) -> Proof:
    """Reads a proof as a model writes it. Raises `SetupError`, with a line for each problem."""
    problems = Problems()
    try:
        node = parse_elements(_proof_alone(fit_for_xml(xml)), problems).elements[0]
        proof = ProofSteps().read(node, problems)
        if proof and not problems.errors:
            return proof
    except ParseError as error:
        problems.error(error.line, str(error))
    errors = [problem for problem in problems.in_order("") if problem.severity == "error"]
    raise SetupError("\n".join(f"Line {each.line or 1}: {each.message}" for each in errors))


def _proof_alone(text: str) -> str:
    """Without the prose or the fence around it, and on the same lines."""
    whole = re.finditer(r"<proof\b[^<>]*>(\s*<(?:(?!<proof>).)*?)</proof\s*>", text, re.DOTALL | re.I)
    steps = re.search(
        r"(<(?:[\w-]+\s+[\w-]+\s*=|assume>|derive>).*(?:</(?!proof)[\w-]+>|/>))", text, re.DOTALL
    )
    found = list(whole) or ([steps] if steps else [])
    if len(found) != 1:
        raise SetupError(
            f"Found {len(found) or 'no complete'} <proof> elements. Send one, such as "
            '<proof><call tool="NAME" as="result">{}</call><derive>result.total</derive></proof>.'
        )
    return "\n" * text.count("\n", 0, found[0].start(1)) + f"<proof>{found[0][1]}</proof>"
