from pathlib import Path

import pytest

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Skill
from mcp_qa_eval.suite.skills import read_skills

TEXT = (
    "---\nname: pdf\ndescription: >\n  Fills forms,\n  même en français.\n---\n\n# PDF\n\n---\nFill it in.\n"
)


def write(folder, text=TEXT, encoding="utf-8"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "SKILL.md").write_bytes(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_skill_reads_the_same_however_it_was_saved(encoding, newline):
    write("skills/pdf", TEXT.replace("\n", newline), encoding)
    assert read_skills(Path("skills")) == (
        Skill(name="pdf", description="Fills forms, même en français.", body="# PDF\n\n---\nFill it in."),
    )


def test_skills_are_found_at_any_depth_but_not_inside_a_skill_or_a_dependency():
    for folder in ("b", "b/assets/template", ".claude/skills/a", "node_modules/c"):
        write(folder, TEXT.replace("pdf", Path(folder).name))
    Path("loop").symlink_to(".")
    assert [skill.name for skill in read_skills(Path())] == ["a", "b"]
    assert read_skills(Path("b")) == read_skills(Path("b/SKILL.md")) == read_skills(Path())[1:]


def test_values_stay_text():
    write("a", "---\nname: 404\ndescription: no\n---")
    assert [(skill.name, skill.description) for skill in read_skills(Path("a"))] == [("404", "no")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# PDF", "front matter is missing"),
        ("---\nname: pdf\n", "never closed"),
        ("---\n---\n", "no `key: value` lines"),
        ("---\nname: pdf\ndescription: [a\n---\n", "not YAML on line 4"),
        ("---\nname: \x01\n---\n" + "Some instructions. " * 20, "not YAML"),
        (f"---\nname: {'[' * 600}\n---\n", "not YAML"),
        ("---\nname: pdf\n---\n", "no description"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_skill_is_named(text, words):
    write("pdf", text)
    with pytest.raises(SetupError, match=rf"pdf/SKILL.md: .*{words}"):
        read_skills(Path())


def test_no_folder_no_skills_and_twins_are_refused():
    with pytest.raises(SetupError, match="not a folder"):
        read_skills(Path("gone"))
    with pytest.raises(SetupError, match=r"no SKILL\.md under"):
        read_skills(Path())
    write("a")
    write("b")
    with pytest.raises(SetupError, match="a and b are both named pdf"):
        read_skills(Path())
