import json
import shutil
from pathlib import Path

import pytest

from mcp_qa_eval.analysis.contract import contract_diff
from mcp_qa_eval.core.baseline import Contract
from mcp_qa_eval.core.tools import Server, Tool
from tests.support.cli import cli
from tests.support.mcp_servers import tool
from tests.support.scene import TOOLS, case

TEXT, NUMBER, WHOLE, NULL = ({"type": kind} for kind in ("string", "number", "integer", "null"))
RENAMED = [tool("fetch", "Reads.", id="string"), tool("remove_entry", read_only=False, name="string")]


def record(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def contract(*tools):
    return Contract.of(
        Server(tools=tuple(Tool(**{"name": "t", "input_schema": {}} | each) for each in tools))
    )


def breaks(before, after, part="input_schema"):
    return [
        each.message for each in contract_diff("", contract({part: before}), contract({part: after})).breaks
    ]


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def pets(*cats_need):
    cat = record("kind", *cats_need, kind={"const": "cat"}, lives=WHOLE)
    return {"oneOf": [cat, record("kind", kind={"const": "dog"})]}


def tree(leaf):
    node = record(leaf=leaf, children={"type": "array", "items": {"$ref": "#/$defs/node"}})
    return record(root={"$ref": "#/$defs/node"}) | {"$defs": {"node": node}}


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (record(a=TEXT, b=NUMBER), record(b=NUMBER), "The argument a is gone."),
        (record(a=TEXT), {"type": "object"}, "The argument a is gone."),
        (record("query", query=TEXT), record("q", q=TEXT), "query is gone. It seems to be renamed to q."),
        (record(a=TEXT), record("a", a=TEXT), "The argument a is now required."),
        (record(), record("a", a=TEXT), "The argument a is new, and required."),
        (record(a=NUMBER), record(a=WHOLE), "took number, and now only integer."),
        (record(a={}), record(a=TEXT), "took any type, and now only string."),
        (record(a={"anyOf": [TEXT, NULL]}), record(a=TEXT), "took null or string, and now only string."),
        (record(a={"enum": ["x", "y"]}), record(a={"enum": ["x", "z"]}), 'a no longer takes "y".'),
        (record(a={"enum": ["x", "y"]}), record(a={"const": "x"}), 'a no longer takes "y".'),
        (record(a=TEXT), record(a=TEXT | {"enum": ["x"]}), 'a now takes only ["x"].'),
        (
            record(a=WHOLE | {"maximum": 99}),
            record(a=WHOLE | {"maximum": 9}),
            "maximum of 9, where it had 99.",
        ),
        (record(f=record(tag=TEXT, n=WHOLE)), record(f=record(n=WHOLE)), "The argument f.tag is gone."),
        (
            record(a={"type": "array", "items": NUMBER}),
            record(a={"type": "array", "items": TEXT}),
            "a[] took number, and now only string.",
        ),
        (record(a=TEXT), record(a=TEXT | {"pattern": "^x"}), "a must now match ^x."),
        (
            record(a=WHOLE | {"minimum": 0}),
            record(a=WHOLE | {"exclusiveMinimum": 0}),
            "of 1, where it had 0.",
        ),
        (record(m=mapping(True)), record(m=mapping(WHOLE)), "m.* took any type, and now only integer."),
        (record(m=mapping(record())), record(m=mapping(record("n", n=TEXT))), "m.*.n is new, and required."),
        (
            record(t={"prefixItems": [NUMBER]}),
            record(t={"items": [WHOLE]}),
            "t[0] took number, and now only integer.",
        ),
        (record(pet=pets()), record(pet=pets("lives")), "pet.lives is now required."),
        (tree(NUMBER), tree(WHOLE), "root.leaf took number, and now only integer."),
        ({"allOf": [record(a=TEXT), record(b=WHOLE)]}, record(a=TEXT), "The argument b is gone."),
    ],
)
def test_a_change_of_input_that_breaks_a_caller(before, after, message):
    assert next(iter(breaks(before, after))).endswith(message)
    assert len(set(breaks(before, after))) <= 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (record(a=TEXT), record(a=TEXT, b=TEXT)),
        (record("a", a=TEXT), record(a=TEXT)),
        (record(a=WHOLE), record(a=NUMBER)),
        (record(a=TEXT), record(a={})),
        (record(a={"enum": ["x"]}), record(a={"enum": ["y", "x"]})),
        (record(a={"enum": [1, 2]}), record(a=NUMBER)),
        (record(a={"type": ["string", "null"]}), record(a={"anyOf": [TEXT, NULL]})),
        (record(a={"enum": ["x"]}), record(a={"$ref": "#/$defs/e"}) | {"$defs": {"e": {"enum": ["x"]}}}),
        (record(a=WHOLE), record(a=WHOLE | {"minimum": 1 - 2**53, "maximum": 2**53 - 1})),
        (record(a=WHOLE | {"maximum": 9}), record(a=WHOLE | {"maximum": 99})),
        (record(f=record(tag=TEXT)), record(f={"type": "object"})),
        (record(a=WHOLE | {"exclusiveMinimum": 0}), record(a=WHOLE | {"minimum": 1})),
        (record(a=WHOLE | {"maximum": 9}), record(a=WHOLE | {"exclusiveMaximum": 10})),
        (record(a={"type": "boolean"}), record(a={"enum": [True, False]})),
        (record(pet=pets("lives")), record(pet=pets())),
        (record(t={"items": [TEXT, {"$ref": "#/properties/t/items/0"}]}), record(t={"items": [TEXT, TEXT]})),
        (record(a=TEXT | {"format": "email"}), record(a=TEXT | {"format": "email", "pattern": "@"})),
        (record(), record(f=record("tag", tag=TEXT))),
        (record(a={"$ref": "#/properties/a"}), record(a={"$ref": "#/nowhere"})),
        (record(a=True), {"properties": {"a": {"type": [], "enum": 3, "anyOf": 1}}, "required": "a"}),
    ],
)
def test_a_change_of_input_that_breaks_none(before, after):
    assert breaks(before, after) == []


def test_output_fields_may_come_but_not_go():
    def listing(**fields):
        return record(items={"type": "array", "items": record(**fields)})

    def found(after):
        return breaks(listing(id=WHOLE, title=TEXT), after, "output_schema")

    assert found(listing(id=NUMBER, title={"type": ["string", "null"]}, new=TEXT)) == []
    assert found(listing(id=WHOLE)) == ["The output field items[].title is gone."]
    assert found(listing(id=TEXT, title=TEXT)) == [
        "The output field items[].id was integer, and is now string."
    ]
    gone = breaks(mapping(record(id=WHOLE, n=TEXT)), mapping(record(id=WHOLE)), "output_schema")
    assert gone == ["The output field .*.n is gone."]
    assert found(None) == ["Its output schema is gone."]


def test_a_read_must_stay_marked():
    read = {"readOnlyHint": True}
    assert breaks(read, None, "annotations") == ["It is no longer marked read-only."]
    assert breaks(None, read, "annotations") == []


def test_an_unrelated_new_tool_is_no_renaming():
    before = contract({"name": "get_user", "description": "One user.", "input_schema": record(id=TEXT)})
    after = contract(
        {"name": "get_order", "description": "An order, by number.", "input_schema": record(n=WHOLE)}
    )
    assert contract_diff("", before, after).breaks == (("get_user", "The tool is gone.", None),)


def test_the_file_does_not_depend_on_the_servers_order(scene):
    def saved(tools):
        scene.serve("Lagos", tools)
        assert scene.command("tools", "--save-baseline", "b.json").status == 0
        return Path("b.json").read_text()

    def with_choices(*choices):
        return tool("pick") | {
            "inputSchema": record(*choices, **{name: {"enum": choices} for name in choices})
        }

    assert saved([*TOOLS, with_choices("a", "b")]) == saved([with_choices("b", "a"), *TOOLS[::-1]])


def test_a_field_is_one_line_and_an_output_schema_has_no_wording(scene):
    field = TEXT | {"description": "Long. " * 30}
    scene.serve("Lagos", [tool("t") | {"inputSchema": record(a=field), "outputSchema": record(title=field)}])
    scene.command("tools", "--save-baseline", "b.json")
    [line] = [line for line in Path("b.json").read_text().splitlines() if "Long." in line]
    assert json.loads(f"{{{line}}}") == {"a": field}
    assert json.loads(Path("b.json").read_text())["contract"]["tools"]["t"]["output_schema"] == record(
        title=TEXT
    )


def test_a_secret_in_a_description_is_not_saved(scene):
    scene.serve("Lagos", [tool("fetch", "Signed in with s3cr3t-t0k3n-value.")], token="s3cr3t-t0k3n-value")
    signed_in = ("--token", "s3cr3t-t0k3n-value")
    scene.command("tools", "--save-baseline", "b.json", *signed_in)
    assert "s3cr3t" not in Path("b.json").read_text()
    assert scene.command("lint", "--baseline", "b.json", "--json", *signed_in).json["tool_changes"] == []


def test_lint_fails_a_break_and_run_only_shows_it(scene):
    scene.ask(case(derive="found"))
    scene.command("tools", "--save-baseline", "b.json")
    scene.serve("Lagos", RENAMED, instructions="Be brief.")
    linted = scene.command("lint", "--baseline", "b.json", "--json").json
    assert [
        (each["subject"], each["message"]) for each in linted["findings"] if each["rule"] == "breaking-change"
    ] == [("delete_entry", "The tool is gone. It seems to be renamed to remove_entry.")]
    for flags in ((), ("--no-model",)):
        done = scene.run("--baseline", "b.json", "-o", "r.md", *flags)
        assert (done.status, done.json["contract"][0]["changes"]) == (0, linted["tool_changes"])
    assert "**Contract:** delete_entry: The tool is gone." in Path("r.md").read_text().split("Score")[0]


def test_saving_the_tools_keeps_the_scores_of_either_format(scene):
    shutil.copy(Path(__file__).parent.parent / "analysis/samples/baseline-1.json", "b.json")
    before = json.loads(Path("b.json").read_text())
    linted = scene.command("lint", "--baseline", "b.json")
    assert "The baseline holds no tools. Add them with `tools --save-baseline b.json`" in linted.said
    for _ in range(2):
        scene.command("tools", "--save-baseline", "b.json")
    after = json.loads(Path("b.json").read_text())
    assert list(after.pop("contract")["tools"]) == ["delete_entry", "fetch"]
    assert after == before | {"format": 2}


@pytest.mark.parametrize("text", ['{"name": "mine"}', '{"format": 1, "model": "m",\n<<<<<<< HEAD\n'])
def test_saving_the_tools_loses_nothing(scene, text):
    Path("b.json").write_text(text)
    assert (scene.command("tools", "--save-baseline", "b.json").status, Path("b.json").read_text()) == (
        2,
        text,
    )


@pytest.mark.parametrize(("lint", "status"), [("", 1), ("lint = true", 1), ("lint = false", 0)])
def test_a_gate_checks_the_contract_unless_lint_is_off(scene, lint, status):
    scene.ask(case(derive="found"))
    scene.configure(f'[gate]\nbaseline = "b.json"\nverify = "q.yaml"\n{lint}')
    cli("tools", "--save-baseline", "b.json")
    scene.serve("Lagos", RENAMED)
    gated = cli("gate")
    assert (gated.status, "renamed to remove_entry" in gated.said) == (status, bool(status))


def test_a_gate_says_when_its_baseline_holds_no_tools(scene):
    shutil.copy(Path(__file__).parent.parent / "analysis/samples/baseline-1.json", "b.json")
    scene.ask(case(derive="found"))
    scene.configure('[gate]\nbaseline = "b.json"\nverify = "q.yaml"')
    assert "skipped lint The baseline holds no tools." in cli("gate").said


def test_lint_does_without_a_last_run_that_only_the_config_names(scene):
    scene.configure('baseline = "last"')
    assert "breaking-change" in [each["rule"] for each in cli("lint", "--json").json["skipped"]]
    assert cli("lint", "--baseline", "last").status == 2
