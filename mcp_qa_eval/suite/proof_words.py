"""The vocabulary of proofs and scripts."""

from collections import Counter
from typing import Any

from mcp_qa_eval.core.case import ScriptedCall
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.proof import Assume, Call, Let, Paging, Proof
from mcp_qa_eval.core.tools import Elicitation
from mcp_qa_eval.suite.shapes import Field, Many, Named, OneOf, Shape
from mcp_qa_eval.suite.tree import Mistake, Node, Problems
from mcp_qa_eval.suite.values import Choice, Expression, Json, Text, Word

_NAME = Word("[A-Za-z_][A-Za-z0-9_]*", "a name of letters, digits and underscores, for use in expressions")
_CALL_FIELDS = {
    "tool": Field(Text(), "The tool to call.", required=True),
    "as": Field(_NAME, "What later expressions call the result."),
    "arguments": Field(Json(), "Arguments, as they are sent."),
    "computed": Field(Named(Expression()), "Arguments whose values are expressions."),
}
_CALL_SYNONYMS = {"arg": "computed", "args": "arguments"}


def _call_parts(line: int, given: dict[str, Any]) -> dict[str, Any]:
    computed = given.get("computed", ())
    names = Counter([*given.get("arguments", ()), *(name for name, _ in computed)])
    if twice := [name for name, times in names.items() if times > 1]:
        raise Mistake(line, f"The argument {twice[0]} is given twice. Remove one.")
    return {**given, "line": line, "name": given.get("as"), "computed": dict(computed)}


def _call(line: int, cursor: str | None = None, next: str | None = None, **given: Any) -> Call:
    if (cursor is None) != (next is None):
        raise Mistake(
            line, "Paging needs both cursor (the argument) and next (where a page gives its value)."
        )
    paging = Paging(cursor=cursor, next=next) if cursor and next else None
    return Call(**_call_parts(line, given), paging=paging)


def _scripted(line: int, **given: Any) -> ScriptedCall:
    if "result" in given:
        if "error" in given:
            raise Mistake(line, "A call can't expect both a result and an error. Remove one.")
        given["result"] = (given["result"],)
    return ScriptedCall(**_call_parts(line, given))


_EXPRESSION = Field(Expression(), "A JMESPath expression over the named results.", required=True)
PROOF_STEP = OneOf(
    "proof step",
    {
        "call": Shape(
            _call,
            {
                **_CALL_FIELDS,
                "each": Field(Expression(), "A list: the call is made once for each `item`."),
                "cursor": Field(Text(), "For paging: the argument that takes the cursor."),
                "next": Field(Expression(), "For paging: where a page gives the cursor of the next."),
            },
            short=("tool",),
            body="arguments",
            synonyms=_CALL_SYNONYMS,
        ),
        "let": Shape(
            lambda **given: Let(name=given.pop("as"), **given),
            {"expression": _EXPRESSION, "as": Field(_NAME, "What later expressions call it.", required=True)},
            short=("expression",),
        ),
        "assume": Shape(
            lambda that=None, **given: Assume(premise=that, **given),
            {"expression": _EXPRESSION, "that": Field(Text(), "The assumption in words.")},
            short=("expression",),
        ),
        "derive": Shape(
            lambda line, expression: Proof(steps=(), derive=expression, line=line),
            {"expression": _EXPRESSION},
            short=("expression",),
        ),
    },
)


class ProofSteps:
    def read(self, node: Node, problems: Problems) -> Proof | None:
        errors = problems.errors
        steps = Many(PROOF_STEP).read(node, problems) if node.children else ()
        if problems.errors > errors:
            return None
        if not steps or [step for step in steps if isinstance(step, Proof)] != [steps[-1]]:
            raise Mistake(
                node.line, "A proof has one derive, as its last step, after the calls that it needs."
            )
        ending: Proof = steps[-1]
        proof = ending.but(steps=steps[:-1])
        if not proof.tools:
            raise Mistake(
                node.line, "This proof calls no tool, so it says nothing of the server. Add a call."
            )
        return proof

    def schema(self) -> JsonObject:
        return {"type": "array", "items": PROOF_STEP.schema(), "minItems": 2}


_ELICITATION = Shape(
    lambda line, **given: Elicitation(**given),
    {
        "action": Field(Choice(("accept", "decline", "cancel")), "What the user does.", required=True),
        "content": Field(Json(), "What the user fills in."),
    },
    short=("action",),
    body="content",
)
SCRIPTED_CALL = OneOf(
    "script step",
    {
        "call": Shape(
            _scripted,
            {
                **_CALL_FIELDS,
                "elicitation": Field(_ELICITATION, "What to say if the server asks the user something."),
                "result": Field(Json(object_only=False), "The exact result."),
                "expect": Field(Many(Expression()), "Expressions over `result` that must be true."),
                "error": Field(Text(may_be_empty=True), "The call must fail, with this in its message."),
            },
            short=("tool",),
            body="arguments",
            synonyms=_CALL_SYNONYMS,
        )
    },
)
