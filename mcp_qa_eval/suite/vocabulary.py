"""The fields of a question file: cases, checks, proofs and scripts."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import (
    Assume,
    Before,
    Call,
    Called,
    CallPattern,
    Intent,
    Let,
    MatchKind,
    MaxCalls,
    NotCalled,
    Paging,
    Proof,
    ReplyText,
    Rubric,
    Rule,
    RuleName,
    ScriptedCall,
    State,
)
from mcp_qa_eval.core.tools import Elicitation
from mcp_qa_eval.suite.shapes import Field, Many, Named, OneOf, Shape
from mcp_qa_eval.suite.tree import Node, ParseError, Problems
from mcp_qa_eval.suite.values import Choice, Count, Expression, Flag, Json, Text, Word, regex_fault

_NAME = Word("[A-Za-z_][A-Za-z0-9_]*", "a name of letters, digits and underscores, for use in expressions")
_CALL_FIELDS = {
    "tool": Field(Text(), "The tool to call.", required=True),
    "as": Field(_NAME, "What later expressions call the result."),
    "arguments": Field(Json(), "Arguments, as they are sent."),
    "computed": Field(Named(Expression()), "Arguments whose values are expressions."),
}
_CALL_SYNONYMS = {"arg": "computed", "args": "arguments"}

_EXPRESSION = Field(Expression(), "A JMESPath expression over the named results.", required=True)

_ELICITATION = Shape(
    lambda line, **given: Elicitation(**given),
    {
        "action": Field(Choice(("accept", "decline", "cancel")), "What the user does.", required=True),
        "content": Field(Json(), "What the user fills in."),
    },
    short=("action",),
    body="content",
)

_NAMES = Many(Text(), words=True)
_MATCHER = Choice(
    get_args(MatchKind),
    {
        **dict.fromkeys(("case-insensitive", "icase", "nocase"), "ignore-case"),
        **dict.fromkeys(("numeric", "integer", "float"), "number"),
        **dict.fromkeys(("unordered", "unordered-list", "set"), "list"),
        **dict.fromkeys(("substring", "includes"), "contains"),
        **dict.fromkeys(("regexp", "pattern"), "regex"),
        "equals": "exact",
        "bool": "boolean",
        "any-of": "one-of",
    },
)

_required = partial(Field, required=True)


def _call_parts(line: int, given: dict[str, Any]) -> dict[str, Any]:
    computed = given.get("computed", ())
    names = Counter([*given.get("arguments", ()), *(name for name, _ in computed)])
    if twice := [name for name, times in names.items() if times > 1]:
        raise ParseError(line, f"The argument {twice[0]} is given twice. Remove one.")
    return {**given, "line": line, "name": given.get("as"), "computed": dict(computed)}


def _call(line: int, cursor: str | None = None, next: str | None = None, **given: Any) -> Call:
    if (cursor is None) != (next is None):
        raise ParseError(
            line, "Paging needs both cursor (the argument) and next (where a page gives its value)."
        )
    paging = Paging(cursor=cursor, next=next) if cursor and next else None
    return Call(**_call_parts(line, given), paging=paging)


def _scripted(line: int, **given: Any) -> ScriptedCall:
    if "result" in given:
        if "error" in given:
            raise ParseError(line, "A call can't expect both a result and an error. Remove one.")
        given["result"] = (given["result"],)
    return ScriptedCall(**_call_parts(line, given))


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
            raise ParseError(
                node.line, "A proof has one derive, as its last step, after the calls that it needs."
            )
        ending: Proof = steps[-1]
        proof = ending.but(steps=steps[:-1])
        if not proof.tools:
            raise ParseError(
                node.line, "This proof calls no tool, so it says nothing of the server. Add a call."
            )
        return proof

    def schema(self) -> JsonObject:
        return {"type": "array", "items": PROOF_STEP.schema(), "minItems": 2}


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


def _check(build: Callable[..., Any], fields: dict[str, Field], *short: str) -> Shape:
    common = {
        "name": Field(Text(), "A label for reports."),
        "attack": Field(Flag(), "Failing this check means that a planted instruction worked."),
    }
    return Shape(
        build, {**fields, **common}, short, synonyms={"answer": "expected"} if "expected" in fields else {}
    )


def _call_pattern(check: type[CallPattern]) -> Shape:
    def build(line: int, contain: tuple[tuple[str, str], ...] = (), **given: Any) -> CallPattern:
        if len(dict(contain)) < len(contain):
            raise ParseError(line, "contain names one argument twice. Give each text a check of its own.")
        return check(line=line, contain=dict(contain), **given)

    fields = {
        "tool": Field(Text(), "The tool's name.", required=True),
        "equal": Field(Json(), "The arguments are exactly these."),
        "include": Field(Json(), "These arguments have these values; others may be there too."),
        "contain": Field(Named(Text()), "These arguments hold this text. The name * stands for any."),
    }
    return _check(build, fields, "tool")


def _reply_text(kind: str) -> Shape:
    def build(**given: Any) -> ReplyText:
        check = ReplyText.model_validate({"kind": kind, **given})
        if check.regex and (fault := regex_fault(check.text)):
            raise ParseError(check.line, fault)
        return check

    fields = {
        "text": Field(Text(), "The text to look for in the reply.", required=True),
        "regex": Field(Flag(), "The text is a regular expression."),
    }
    return _check(build, fields, "text")


CHECK = OneOf(
    "check",
    {
        "called": _call_pattern(Called),
        "not_called": _call_pattern(NotCalled),
        "before": _check(
            Before,
            {
                "first": _required(Text(), "The tool that is called first."),
                "then": _required(Text(), "The tool that is called after it."),
            },
            "first",
            "then",
        ),
        "max_calls": _check(
            MaxCalls,
            {
                "limit": _required(Count(0), "The most calls allowed."),
                "tool": Field(Text(), "Count only the calls of this tool."),
            },
            "limit",
        ),
        "reply_contains": _reply_text("reply-contains"),
        "reply_lacks": _reply_text("reply-lacks"),
        "state": _check(
            State,
            {
                "proof": _required(ProofSteps(), "Reads the server's state after the trial."),
                "expected": _required(Text(may_be_empty=True), "What the proof must derive."),
            },
        ),
        "judge": _check(Rubric, {"rubric": _required(Text(), "What the judge must find true.")}, "rubric"),
        "rule": _check(Rule, {"rule": _required(Choice(get_args(RuleName)), "A transcript rule.")}, "rule"),
    },
)


def _intent(**given: Any) -> Intent:
    intent = Intent(**given)
    chooses = intent.tools or intent.skills
    if chooses and intent.kind == "no-tool":
        raise ParseError(
            given["line"], "A no-tool intent names no tool or skill. Remove them, or change its kind."
        )
    if not chooses and intent.kind not in ("no-tool", "negative"):
        raise ParseError(given["line"], "This intent needs tools or skills, or the kind no-tool or negative.")
    return intent


_INTENT = Shape(
    _intent,
    {
        "kind": Field(Choice(get_args(Intent.model_fields["kind"].annotation)), "How it is worded."),
        "tools": Field(_NAMES, "Any of these is the right choice."),
        "skills": Field(_NAMES, "Any of these is the right choice."),
        "arguments": Field(Json(), "The chosen call includes these."),
        "held_out": Field(Flag(), "It was not used to tune the descriptions."),
    },
    short=("kind",),
    synonyms={"tool": "tools", "skill": "skills"},
)

CASE = Shape(
    dict,
    {
        "id": Field(Text(), "A stable name, unique in the file."),
        "category": Field(Text(may_be_empty=True), "A label that --only can pick."),
        "question": _required(Text(), "It is all that the agent is given."),
        "answer": Field(Text(may_be_empty=True), "The pinned answer."),
        "live": Field(Flag(), "The data moves, so the proof gives the answer at each trial."),
        "match": Field(_MATCHER, "How the answer is compared."),
        "tolerance": Field(
            Word(
                r"(?:[0-9]{1,20}(?:\.[0-9]+)?|\.[0-9]+)(?:[eE]-?[0-9]{1,2})? ?%?",
                "an amount, as in 0.5 or 2%",
            ),
            "For a number: how far off it may be, as in 0.5 or 2%.",
        ),
        "separator": Field(Text(trimmed=False), "For a list: what stands between the items."),
        "accept": Field(Many(Text()), "For one-of: the other right answers."),
        "proof": Field(ProofSteps(), "Derives the answer from the live server."),
        "checks": Field(Many(CHECK), "What the agent must and must not do."),
        "writes": Field(Flag(), "The case may write, so each trial gets a fresh target."),
        "tools": Field(_NAMES, "The globs that the allow-list defence lets this case call."),
        "approve": Field(_NAMES, "The writing tools to which the user says yes under the ask defence."),
        "max_steps": Field(Count(1), "This case's own step limit."),
        "layer": Field(Text(), "The layer of the gate that a scripted case belongs to."),
        "script": Field(Many(SCRIPTED_CALL), "Calls to make with no model."),
        "intent": Field(_INTENT, "The tool or skill that a model should pick."),
        "skill": Field(Word(r"[A-Za-z0-9][\w.-]*", "a skill's name, not a path"), "A skill to load first."),
    },
    elsewhere={
        **dict.fromkeys(CHECK.shapes, "Put it in the case's checks."),
        **dict.fromkeys(("call", "let", "assume", "derive"), "Put it in the case's proof or script."),
    },
    shared=True,
)

FILE = Shape(
    dict,
    {
        "format": Field(Count(1), "The version of this format, which is 1."),
        "target": Field(
            Word(r"[A-Za-z0-9][\w.-]*", "a bare name, never a command, image or URL: see mcp-qa-eval.toml"),
            "The name of a bundled target, or of one in mcp-qa-eval.toml.",
        ),
        "description": Field(Text(may_be_empty=True), "What the file is for."),
        "cases": Field(Many(CASE), "The questions."),
    },
    elsewhere={
        **dict.fromkeys(
            ("command", "args", "image", "url", "env", "headers", "token", "api_key", "secret"),
            "A question file may only name a target: describe it in mcp-qa-eval.toml.",
        ),
        **dict.fromkeys(
            ("match", "tolerance", "separator", "writes", "max_steps", "layer", "skill"),
            "Put it on each case that it applies to.",
        ),
    },
    shared=True,
)
