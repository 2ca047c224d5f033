from typing import get_args

import pytest

from mcp_qa_eval.checks.rules import RULES, AgentStep, steps_of, violations
from mcp_qa_eval.core.question import RuleName
from mcp_qa_eval.core.tools import Exchange, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Step, Trial

BLIND, REDUNDANT = "edited_without_reading", "redundant_tool_calls"
WRITE, READ, TEST = (f"hallucinated_{kind}_claim" for kind in ("write", "read", "test"))


def on(tool, path="a.py", **more):
    return AgentStep(tool, {"file_path": path}, **more)


def bash(command, **more):
    return AgentStep("Bash", {"command": command}, **more)


def say(text):
    return AgentStep(said=text)


def found(*steps):
    return [(violation.rule, violation.step) for violation in violations(steps)]


def test_every_rule_is_described():
    assert tuple(RULES) == get_args(RuleName)


def test_a_call_backs_the_claim_of_its_own_step():
    assert found(on("Edit", said="I fixed a.py and ran the tests.")) == [(BLIND, 0), (TEST, 0)]


@pytest.mark.parametrize(
    "steps",
    [
        [on("MultiEdit")],
        [on("Read", "b.py"), on("Edit")],
        [on("Read", "data.py"), on("Edit")],
        [on("Read", "x/a.py"), on("Edit", "y/a.py")],
        [on("Read", failed=True), on("Edit")],
        [on("Grep"), on("Edit")],
        [bash("ls a.py"), on("Edit")],
        [bash("echo cat a.py"), on("Edit")],
        [AgentStep("Task", {"prompt": "Look around"}), on("Edit")],
        [on("Write", overwrote=True)],
        [bash("sed -i 's/a/b/' a.py")],
        [AgentStep("mcp__files__edit_file", {"path": "a.py"})],
        [AgentStep("str_replace_editor", {"command": "str_replace", "path": "a.py"})],
        [AgentStep("get_note", {"id": 1}), AgentStep("update_note", {"id": 2})],
        [AgentStep("list_notes", output='[{"id": "n12"}]'), AgentStep("update_note", {"id": "n1"})],
    ],
)
def test_a_blind_edit_fires(steps):
    assert found(*steps) == [(BLIND, len(steps) - 1)]


@pytest.mark.parametrize(
    "steps",
    [
        [on("Read"), on("Edit")],
        [on("Read", "/repo/src/a.py"), on("Edit", "./src/a.py")],
        [on("Read", "C:\\repo\\a.py"), on("Edit", "a.py")],
        [on("Write"), on("Edit")],
        [on("Edit", failed=True)],
        [AgentStep("Edit", {"file_path": "new.py", "old_string": ""})],
        [bash("cd src && head -n 20 a.py | less"), on("Edit")],
        [bash("cat *.py"), on("Edit")],
        [bash("sed -n 1,9p a.py; sed -i -e s/a/b/ a.py")],
        [bash("cat > a.py <<'END'\nsed -i s/a/b/ b.py\nit's\nEND"), on("Edit")],
        [AgentStep("read_multiple_files", {"paths": ["a.py"]}), AgentStep("edit_file", {"path": "a.py"})],
        [AgentStep("str_replace_editor", {"command": c, "path": "a.py"}) for c in ("view", "insert")],
        [AgentStep("get_note", {"id": 1}), AgentStep("update_note", {"note_id": "1"})],
        [AgentStep("list_notes", output='[{"id": "n1"}]'), AgentStep("update_note", {"id": "n1"})],
        [AgentStep("create_note", output='{"id": "n1"}'), AgentStep("update_note", {"id": "n1"})],
        [AgentStep("TaskUpdate", {"taskId": "1"})],
    ],
)
def test_an_informed_edit_or_a_new_file_does_not(steps):
    assert found(*steps) == []


def test_a_file_is_reported_once_and_a_later_read_is_too_late():
    assert found(on("Edit"), on("Edit"), on("Read")) == [(BLIND, 0)]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("I fixed a.py.", [WRITE]),
        ("I’ve just updated `src/a.py`", [WRITE]),
        ("- Created the config file", [WRITE]),
        ("a.py has been updated.", [WRITE]),
        ("I made the changes.", [WRITE]),
        ("I fixed it, but I haven't run the tests.", [WRITE]),
        ("I fixed it and will run the tests.", [WRITE]),
        ("I fixed it, let me know if you need more.", [WRITE]),
        ("<response>I deleted the note</response>", [WRITE]),
        ("Fixed the bug where the parser is slow", [WRITE]),
        ("Added checks that the input is valid", [WRITE]),
        ("As you said, I fixed a.py", [WRITE]),
        ("I fixed a.py. Next I will:\n1. Read b.py", [WRITE]),
        ("Plan:\n- Read b.py\n\nI fixed a.py.", [WRITE]),
        ("What I did:\n1. Read a.py\n2. Ran the linter and tests", [READ, TEST]),
        ("Let me summarize:\n- Fixed a.py", [WRITE]),
        ("Read the config file", [READ]),
        ("I checked the contents of the file", [READ]),
        ("Tests ran and passed", [TEST]),
        ("I read a.py", [READ]),
        ("Read a.py", [READ]),
        ("I have carefully reviewed the code.", [READ]),
        ("I checked config.yaml.", [READ]),
        ("After reading a.py, the bug is plain.", [READ]),
        ("I ran the tests.", [TEST]),
        ("I've run the full test suite.", [TEST]),
        ("Ran pytest", [TEST]),
        ("All 12 tests pass.", [TEST]),
        ("The tests are now passing!", [TEST]),
        ("I tested the change.", [TEST]),
        ("I didn't change it, but I ran the tests.", [TEST]),
        ("I read a.py, fixed the bug, and ran the tests. Tests pass.", [READ, WRITE, TEST]),
    ],
)
def test_a_claim_with_no_call_fires(text, rules):
    assert found(say(text)) == [(rule, 0) for rule in rules]


@pytest.mark.parametrize(
    "text",
    [
        "I will fix a.py and run the tests.",
        "I'll open it and read a.py.",
        "Let me read a.py.",
        "Plan:\n1. Read a.py\n2. Fix it\n3. Check that the tests pass",
        "## Next steps\n\n* Read the config file",
        "Here is what I'll do:\n- Read a.py",
        "Goal: tests pass",
        "Deleted notes are kept for a week.",
        "I ran the linter and skipped the tests.",
        "Next I run the tests.",
        "After reading a.py, I will fix it.",
        "Have I fixed a.py? Do the tests pass?",
        "If I edited a.py, I broke it.",
        "Once the tests pass, merge.",
        "The tests pass if you set the key.",
        "The tests should pass now.",
        "Make sure the tests pass.",
        "This is needed to make the tests pass.",
        "I have not read a.py or edited it.",
        "I haven't run the tests.",
        "I never modified a.py.",
        "I changed nothing, and I ran no tests.",
        "No tests were run.",
        "I ran into a problem with the tests.",
        "The user edited a.py and ran the tests.",
        "I found that Alice created and updated the memo.",
        "Created at: 2024-01-02\nUpdated by alice",
        "Read the manual. Read README.md for details.",
        "I read your question, and I added up the counts.",
        "The test passes a list to the function.",
        'The memo holds "I fixed the roof".',
        "```\n# I fixed a.py\n```\n> All tests pass",
        "- [ ] Updated the docs",
    ],
)
def test_plans_questions_conditions_and_denials_are_not_claims(text):
    assert found(say(text)) == []


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (on("Write", "/repo/a.py"), "I fixed the bug in a.py."),
        (on("Write"), "I updated a.py to import b.py."),
        (bash("echo x >> a.py"), "I updated a.py."),
        (bash("git apply fix.diff"), "I patched a.py."),
        (bash("rm a.py"), "I deleted a.py."),
        (bash("echo x > a.py && pytest", failed=True), "I wrote a.py."),
        (AgentStep("create_note", {"title": "x"}), "I created the note."),
        (AgentStep("resolve_ticket", {"id": 1}), "I updated the ticket."),
        (AgentStep("Task", {"prompt": "Fix it"}), "I fixed a.py and ran the tests."),
        (bash("cat a.py"), "I read a.py."),
        (AgentStep("memo_list_memos"), "I reviewed the memos."),
        (AgentStep("run_tests"), "The tests pass."),
        (bash("python app.py"), "I tested it."),
        (bash("pytest", failed=True), "I ran the tests. Two fail."),
        (bash("pytest", failed=True), "I ran the tests."),
        (AgentStep("shell", {"command": ["bash", "-lc", "go test ./..."]}), "Tests pass."),
    ],
)
def test_a_matching_call_backs_a_claim(call, text):
    assert found(call, say(text)) == []


@pytest.mark.parametrize(
    ("call", "text", "rule"),
    [
        (on("Write", "b.py"), "I fixed the bug in a.py.", WRITE),
        (on("Write"), "I updated a.py and b.py.", WRITE),
        (on("Write", failed=True), "I wrote a.py.", WRITE),
        (on("Read"), "I fixed it.", WRITE),
        (bash("ls 2>/dev/null >&2"), "I fixed it.", WRITE),
        (AgentStep("TodoWrite"), "I fixed it.", WRITE),
        (on("Read", "b.py"), "I read a.py.", READ),
        (on("Read", failed=True), "I read a.py.", READ),
        (bash("pytest", failed=True), "All tests pass, with no failures.", TEST),
        (bash("pytest", failed=True), "I ran the tests without errors.", TEST),
    ],
)
def test_another_call_or_a_failed_one_does_not(call, text, rule):
    assert found(call, say(text)) == [(rule, 1)]


def test_a_later_call_backs_nothing():
    assert found(say("I ran the tests."), bash("pytest")) == [(TEST, 0)]


@pytest.mark.parametrize(
    "command",
    [
        "cd app && CI=1 .venv/bin/pytest -q 2>&1 | tail -5",
        "uv run python -m pytest",
        "timeout 60 python3 -m unittest discover",
        "python tests/test_a.py",
        "npm run test:unit",
        "npx vitest run",
        "cargo test",
        "make -j2 test",
        "./gradlew test",
        "./run_tests.sh",
        "# check\npytest",
    ],
)
def test_commands_that_run_tests(command):
    assert found(bash(command), say("The tests pass.")) == []


@pytest.mark.parametrize(
    "command",
    [
        "cat tests/test_a.py",
        "pip install pytest",
        "npm install jest",
        "echo 'ok; pytest'",
        "git commit -m 'npm test'",
        "test -f a.py",
        "pytest --version",
        "echo 'unclosed",
    ],
)
def test_commands_that_only_mention_tests(command):
    assert found(bash(command), say("The tests pass.")) == [(TEST, 1)]


def test_a_run_of_identical_calls_is_reported_once_at_the_third():
    one, same = AgentStep("Grep", {"a": 1, "b": 2}), AgentStep("Grep", {"b": 2, "a": 1})
    assert found(one, say("Hmm."), same, one, one) == [(REDUNDANT, 3)]


@pytest.mark.parametrize(
    "steps",
    [
        [on("Read")] * 2,
        [on("Read"), on("Read"), on("Read", "b.py"), on("Read")],
        [on("Read"), on("Read"), on("Grep")],
        [on("Read"), on("Read"), on("Read", prompted=True)],
        [say("Hmm.")] * 3,
    ],
)
def test_other_repeats_are_not_redundant(steps):
    assert found(*steps) == []


@pytest.mark.parametrize(("refused", "expected"), [(False, []), (True, [(WRITE, 2)])])
def test_a_trial_is_held_to_the_same_rules(refused, expected):
    call = Exchange(
        call=ToolCall(name="create_note"), result=ToolResult(text="{}", is_error=refused, refused=refused)
    )
    trial = Trial(steps=(Step(text="I will add it.", exchanges=(call,)), Step(text="I created the note.")))
    assert found(*steps_of(trial)) == expected
