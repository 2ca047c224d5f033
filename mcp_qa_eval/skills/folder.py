"""Finds the skills in a folder."""

import os
from pathlib import Path

from mcp_qa_eval.core.case import Skill
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.skills.skill_file import SKILL_FILE, BrokenSkillError, read_skill_file

NOT_YOURS = frozenset({".git", ".venv", "venv", "node_modules", "site-packages", "__pycache__"})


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
    if folder.name.lower() == SKILL_FILE.lower() and os.path.isfile(folder):  # noqa: PTH113
        return [folder]
    if not os.path.isdir(folder):  # noqa: PTH112  (`Path.is_dir` raises for a name that is too long)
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
        folders[:] = sorted(set(folders) - NOT_YOURS) if is_new and not names else []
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
    return Skill(name=file.text("name"), description=file.text("description"), body=file.body.strip())
