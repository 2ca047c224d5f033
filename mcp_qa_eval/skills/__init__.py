"""Reads a folder of Agent Skills."""

from mcp_qa_eval.skills.folder import Skill, find_skill_files, read_skills
from mcp_qa_eval.skills.skill_file import SKILL_FILE, BrokenSkillError, SkillFile, read_skill_file

__all__ = [
    "SKILL_FILE",
    "BrokenSkillError",
    "Skill",
    "SkillFile",
    "find_skill_files",
    "read_skill_file",
    "read_skills",
]
