"""One SKILL.md: YAML front matter, then Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import read_text

SKILL_FILE = "SKILL.md"

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_EXAMPLE = "Start the file with a line of ---, then `name: …` and `description: …`, then another line of ---."


class BrokenSkillError(SetupError):
    def __init__(self, path: Path, fault: str, fix: str) -> None:
        super().__init__(f"{path}: {fault} {fix}")
        self.fault = fault
        self.fix = fix


@dataclass(frozen=True)
class SkillFile:
    path: Path
    fields: dict[str, Any]
    """The front matter. Every scalar is text, so `name: 404` and `description: no` read as written."""
    body: str
    body_line: int
    """The line of the file on which the body starts."""

    def text(self, field: str) -> str:
        """A field's text; empty if it is missing, or is a list or a mapping."""
        value = self.fields.get(field)
        return value.strip() if isinstance(value, str) else ""


def read_skill_file(path: Path) -> SkillFile:
    if not path.is_file():
        raise BrokenSkillError(path, "This is not a regular file.", "Replace it, or mend the link.")
    try:
        text = read_text(path)
    except SetupError as error:
        raise BrokenSkillError(path, "The file cannot be read.", str(error)) from error
    found = _FRONT_MATTER.match(text)
    if not found:
        fault = "is never closed" if text.lstrip().startswith("---") else "is missing"
        raise BrokenSkillError(path, f"The front matter {fault}.", _EXAMPLE)
    # Blank lines stand in for the opening, so that YAML's line numbers are the file's.
    fields = _fields(path, "\n" * text.count("\n", 0, found.start(1)) + found[1])
    return SkillFile(path, fields, text[found.end() :], text.count("\n", 0, found.end()) + 1)


def _fields(path: Path, source: str) -> dict[str, Any]:
    import yaml

    try:
        fields = yaml.load(source, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "it nests too deeply")
        raise BrokenSkillError(
            path,
            f"The front matter is not YAML{where}: {problem}.",
            "Use plain spaces, not tabs or no-break ones, and put quotes around a value that holds a colon.",
        ) from error
    if not isinstance(fields, dict):
        raise BrokenSkillError(path, "The front matter holds no `key: value` lines.", _EXAMPLE)
    return fields
