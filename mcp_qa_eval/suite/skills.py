"""Reads a folder of Agent Skills: each is a SKILL.md of YAML front matter and Markdown."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp_qa_eval.checks.matchers import as_boolean
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import SKIPPED_FOLDERS, read_text
from mcp_qa_eval.core.question import Skill

log = logging.getLogger(__name__)

SKILL_FILE = "SKILL.md"

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(
    r"^(?P<indent> *)(?P<key>[\w-]+):[ \t]+(?P<value>[^\s#].*(?:\n+(?P=indent) .*)*)", re.MULTILINE
)
_UNCLOSED = re.compile(r"""\[[^\]]*|\{[^}]*|"[^"]*|'[^']*""")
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
    warnings: tuple[str, ...]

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
    fields, warnings = _fields(path, "\n" * text.count("\n", 0, found.start(1)) + found[1])
    return SkillFile(path, fields, text[found.end() :], text.count("\n", 0, found.end()) + 1, warnings)


def _fields(path: Path, source: str) -> tuple[dict[str, Any], tuple[str, ...]]:
    import yaml

    from mcp_qa_eval.suite.yaml_tree import cut_by_comment

    warnings = []

    def is_yaml(text: str) -> bool:
        with suppress(yaml.YAMLError):
            return bool(list(yaml.parse(text)))
        return False

    def quoted(entry: re.Match[str]) -> str:
        """Some agents accept `description: Use when: asked`, which is not YAML."""
        if is_yaml(entry[0]) or _UNCLOSED.fullmatch(entry["value"]):
            return entry[0]
        warnings.append(
            f"The value of {entry['key']} is not valid YAML, and some agents refuse it. Quote it."
        )
        value = entry["value"].rstrip().replace("'", "''")
        return f"{entry['indent']}{entry['key']}: '{value}'"

    try:
        source = source if is_yaml(source) else _ENTRY.sub(quoted, source)
        fields = yaml.load(source, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "it nests too deeply")
        raise BrokenSkillError(
            path,
            f"The front matter is not YAML{where}: {problem}.",
            "Use plain spaces, not tabs or no-break ones, and close each quote and bracket.",
        ) from error
    if not isinstance(fields, dict):
        raise BrokenSkillError(path, "The front matter holds no `key: value` lines.", _EXAMPLE)
    warnings += filter(None, (cut_by_comment(event, source) for event in yaml.parse(source)))
    return fields, tuple(warnings)


def read_skills(folder: Path) -> tuple[Skill, ...]:
    """Every skill under a folder. Refuses only what would stop a model from using one; lint is stricter."""
    skills = {path: _skill(path) for path in find_skill_files(folder)}
    first_named: dict[str, Path] = {}
    for path, skill in skills.items():
        if (twin := first_named.setdefault(skill.name, path)) != path:
            raise SetupError(f"{twin.parent} and {path.parent} are both named {skill.name}. Rename one.")
    return tuple(skills.values())


def find_skill_files(folder: Path) -> list[Path]:
    """The SKILL.md of each skill, in order. `folder` may also be one skill, or its SKILL.md."""
    if folder.name.lower() == SKILL_FILE.lower() and folder.is_file():
        return [folder]
    if not folder.is_dir():
        raise SetupError(f"{folder} is not a folder. Name one that holds a {SKILL_FILE}, or folders that do.")
    found: list[Path] = []
    seen: set[Path] = set()
    # Skills are often installed as links, so links are followed, but only once.
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_refuse):
        place = Path(parent)
        is_new = place.resolve() not in seen
        seen.add(place.resolve())
        names = sorted(name for name in files if name.lower() == SKILL_FILE.lower())
        if names and is_new:
            found.append(place / names[0])
        # What lies inside a skill is its own material, even another SKILL.md.
        folders[:] = sorted(set(folders) - SKIPPED_FOLDERS) if is_new and not names else []
    if not found:
        raise SetupError(f"There is no {SKILL_FILE} under {folder}. Each skill is a folder that holds one.")
    return found


def _refuse(error: OSError) -> None:
    raise SetupError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error


def _skill(path: Path) -> Skill:
    file = read_skill_file(path)
    for field in ("name", "description"):
        if not file.text(field):
            raise BrokenSkillError(path, f"The front matter has no {field}.", f"Add `{field}: …`, as text.")
    for warning in file.warnings:
        log.warning("%s: %s", path, warning)
    return Skill(
        name=file.text("name"),
        description=file.text("description"),
        body=file.body.strip(),
        offered=not as_boolean(file.text("disable-model-invocation")),
    )
