from pathlib import Path

import pytest

from mcp_qa_eval.lint.rules import SKILLS, LintOptions
from mcp_qa_eval.lint.skills import check_skills

HEAD = "name: pdf\ndescription: Fills PDF forms. Use when a form is given."


def write(head=HEAD, body="Fill it in.", folder="pdf"):
    home = Path("skills", folder)
    (home / "references").mkdir(parents=True)
    (home / "references/my forms.md").write_text("Forms.")
    (home / "SKILL.md").write_text(f"---\n{head}\n---\n{body}\n", encoding="utf-8")
    return home


def check():
    return check_skills(Path("skills"), LintOptions())


def test_a_sound_skill_passes_every_rule():
    body = """See [forms](references/my%20forms.md#top), [`references/x.md`](<references/my forms.md>),
[the site](https://shop.invalid/scripts/a.js), [below](#below), [title](url) and [one](references/{name}.md).
Write `out/assets/a.png` and `scripts/*.py`.
```md
[An example](example.md)
```"""
    write(f"{HEAD}\nlicense: MIT\nallowed-tools: Read\nmetadata:\n  version: 1.0", body)
    report = check()
    assert (report.findings, set(report.passed), report.exit_status) == ((), set(SKILLS), 0)


@pytest.mark.parametrize(
    ("skill", "rule", "severity", "words"),
    [
        ({"head": "name: pdf\n\tdescription: Fills."}, "front-matter", "error", "line 3"),
        ({"head": f"{HEAD}\nlicence: MIT"}, "front-matter", "warning", "Did you mean license?"),
        ({"head": f"{HEAD}\ncompatibility: {'x' * 501}"}, "front-matter", "error", "500"),
        ({"head": f"{HEAD}\nmetadata: [a]"}, "front-matter", "warning", "metadata"),
        ({"head": "description: Fills."}, "name", "error", "no name"),
        ({"head": 'name: "\\ud800"\ndescription: x'}, "name", "error", "The name \\ud800"),
        ({"folder": "forms"}, "name", "error", "its folder's, forms"),
        (
            {"head": "name: A_b--\ndescription: x", "folder": "A_b--"},
            "name",
            "error",
            "capitals and contains '_' and has a hyphen",
        ),
        ({"head": f"name: {'a' * 65}\ndescription: x", "folder": "a" * 65}, "name", "error", "65 characters"),
        ({"head": "name: pdf\ndescription: [a]"}, "description", "error", "not text"),
        ({"head": f"name: pdf\ndescription: {'x' * 1025}"}, "description", "error", "1,025"),
        ({"body": ""}, "body", "warning", "No instructions"),
        ({"body": "Step.\n" * 501}, "body", "warning", "501 lines"),
        ({"body": "[a](references/myforms.md)"}, "missing-file", "error", "Did you mean my forms.md?"),
        ({"body": "![a][b]\n\n[b]: logo.png"}, "missing-file", "error", "logo.png"),
        ({"body": "Read `references/api.md`."}, "missing-file", "error", "references/api.md"),
        ({"body": "```\npython scripts/fill.py\n```"}, "missing-file", "warning", "scripts/fill.py"),
        ({"body": "[a](../other/a.md)"}, "outside-file", "error", "../other/a.md"),
        ({"body": "[a](file:///shared/a.md)"}, "outside-file", "error", "/shared/a.md"),
        ({"body": "[a](C:/shared/a.md)"}, "outside-file", "error", "C:/shared/a.md"),
        ({"body": "Read `../a.md`."}, "outside-file", "warning", "../a.md"),
    ],
)
def test_a_fault_trips_its_rule_alone(skill, rule, severity, words):
    write(**skill)
    (finding,) = check().findings
    assert (finding.rule, finding.severity) == (f"skill-{rule}", severity)
    assert words in finding.message


def test_a_symbolic_link_that_leaves_the_folder_is_outside_it():
    home = write(body="One.\nTwo [a](a.md), and [again](a.md).")
    Path("private.md").write_text("Private.")
    (home / "a.md").symlink_to(Path("private.md").absolute())
    assert [(each.rule, each.subject) for each in check().findings] == [
        ("skill-outside-file", "skills/pdf/SKILL.md:6")
    ]


def test_duplicates_name_each_other():
    write(folder="a/pdf")
    write(folder="b/pdf")
    assert [each.message for each in check().findings] == [
        f"Its {field} is the same as that of skills/a/pdf/SKILL.md." for field in ("name", "description")
    ]


def test_a_broken_skill_hides_no_other_and_passes_nothing():
    write(head="[", folder="broken")
    write(body="")
    report = check()
    assert [each.rule for each in report.findings] == ["skill-front-matter", "skill-body"]
    assert report.passed == ()


def test_a_skill_is_checked_from_inside_its_folder(monkeypatch):
    monkeypatch.chdir(write())
    assert check_skills(Path(), LintOptions()).findings == ()
