"""Reads a folder of Agent Skills."""

from mcp_qa_eval.skills.folder import NOT_YOURS, find_skill_files, read_skills
from mcp_qa_eval.skills.skill_file import SKILL_FILE, BrokenSkillError, SkillFile, read_skill_file

__all__ = [
    "NOT_YOURS",
    "SKILL_FILE",
    "BrokenSkillError",
    "SkillFile",
    "find_skill_files",
    "read_skill_file",
    "read_skills",
]
