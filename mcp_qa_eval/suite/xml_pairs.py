"""Finds the pairs in an XML tree, whatever they are called, and lays them out as YAML's cases are."""

from collections.abc import Iterator
from dataclasses import replace

from mcp_qa_eval.suite.tree import Node, Problems

PAIR = "qa_pair"
ANSWERS = (
    *("answer", "expected_answer", "expectedanswer", "correct_answer", "reference_answer", "gold_answer"),
    *("expected", "expected_output", "expected_response", "expected_result", "ground_truth"),
)
_PROMPTS = ("question", "prompt", "question_text", "query", "input", "task", "text", "q")
_PAIRS = (PAIR, "qapair", "qa", "pair", "case", "test", "test_case", "testcase", "question", "task")
_GROUPS = ("category", "group", "section")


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
    """`parent` is no pair itself, though it may hold questions and answers that take turns."""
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
