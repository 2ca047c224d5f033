"""The rules for a folder of Agent Skills: front matter, instructions, and the files that they point to."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from mcp_qa_eval.core.question import Severity
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.lint.rules import SKILLS, Collector, LintOptions
from mcp_qa_eval.results.findings import LintResult
from mcp_qa_eval.suite.skills import (
    SKILL_FILE,
    BrokenSkillError,
    SkillFile,
    find_skill_files,
    read_skill_file,
)

_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]+:|//|#", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"[{}<>*$…]|\.\.\.")
# The folders that the specification names. Any other path in a command may be the user's own.
_MENTION = re.compile(
    r"(?<![\w./\\~$}>-])(?:\./|(?:\.\./)+(?:[\w.-]+/)?)?(?:scripts|references|assets)/[\w./-]*\.[A-Za-z]\w*(?![\w/*{<-])"
)
_PARENT_PATH = re.compile(r"(?:\.\./)+[\w./-]*\w\.[A-Za-z]\w*")

_FIELDS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024
_LONGEST_COMPATIBILITY = 500
_MOST_LINES = 500
_FRONT_MATTER = "skill-front-matter"


class Reference(NamedTuple):
    path: str
    line: int
    is_link: bool
    """Otherwise it is only mentioned, and may be an example or a file of the user's."""


def references(skill: SkillFile) -> Iterator[Reference]:
    from markdown_it import MarkdownIt

    parser = MarkdownIt().enable("table")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # or file: links would be text
    lines = skill.body.split("\n")
    for block in parser.parse(skill.body):
        start, end = block.map or (0, 0)
        found = [(path, False) for path in _MENTION.findall(block.content)] if block.type == "fence" else []
        in_link = False
        for token in block.children or ():
            if token.type in ("link_open", "image"):
                found += [
                    (path, True) for path in _local(str(token.attrs.get("href", token.attrs.get("src"))))
                ]
            elif token.type == "code_inline" and not in_link and _PARENT_PATH.fullmatch(token.content):
                found.append((token.content, False))
            elif not in_link:
                found += [(path, False) for path in _MENTION.findall(token.content)]
            in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        for path, is_link in found:
            line = next((n for n in range(start, min(end, len(lines))) if path in lines[n]), start)
            yield Reference(path, skill.body_line + line, is_link)


def _local(address: str) -> list[str]:
    address = address.removeprefix("file://")
    path = unquote(re.split(r"[#?]", address)[0])
    # A bare word, as in [title](url), is a blank in a template.
    is_file = re.search(r"[./\\]", path) and not _PLACEHOLDER.search(path)
    return [path] if is_file and not _ELSEWHERE.match(address) else []


def check_skills(folder: Path, options: LintOptions) -> LintResult:
    found = Collector(SKILLS, options.disable)
    paths = find_skill_files(folder)
    found.measured["skills"] = len(paths)
    first_with: dict[tuple[str, str], Path] = {}
    for path in paths:
        try:
            skill = read_skill_file(path)
        except BrokenSkillError as error:
            found.find(_FRONT_MATTER, str(path), error.fault, fix=error.fix)
            for rule in SKILLS.keys() - {_FRONT_MATTER}:
                found.skip(rule, str(path), "Its front matter could not be read.")
            continue
        found.checked(*SKILLS)
        for check in (_front_matter, _name, _description, _body):
            check(skill, found)
        for reference in {each.path: each for each in sorted(references(skill), key=_weight)}.values():
            _reference(skill, reference, found)
        for field in ("name", "description"):
            value = " ".join(skill.text(field).casefold().split())
            if value and (twin := first_with.setdefault((field, value), path)) != path:
                found.find("skill-duplicate", str(path), f"Its {field} is the same as that of {twin}.")
    return found.result(LintResult, str(folder))


def _weight(reference: Reference) -> tuple[bool, int]:
    """Of several references to one file, the last by this order is reported: its first link."""
    return reference.is_link, -reference.line


def _front_matter(skill: SkillFile, found: Collector) -> None:
    subject, fields = str(skill.path), skill.fields
    if skill.path.name != SKILL_FILE:
        message = f"Agents look for {SKILL_FILE}, in capitals."
        found.find(_FRONT_MATTER, subject, message, fix=f"Rename the file to {SKILL_FILE}.")
    for warning in skill.warnings:
        found.find(_FRONT_MATTER, subject, warning, severity="warning", fix="Put the value in quotes.")
    # Clients add fields of their own, and ignore each other's.
    for key in fields:
        if key not in _FIELDS:
            message = f"The specification has no field {shorten(key)}.{did_you_mean(key, _FIELDS)}"
            fix = "Move it under metadata, unless the agent that you target reads it."
            found.find(_FRONT_MATTER, subject, message, severity="warning", fix=fix)
    if "compatibility" in fields and not 0 < len(skill.text("compatibility")) <= _LONGEST_COMPATIBILITY:
        message = f"compatibility must be text of 1 to {_LONGEST_COMPATIBILITY} characters."
        found.find(_FRONT_MATTER, subject, message)
    for key in ("license", "allowed-tools"):
        if not isinstance(fields.get(key, ""), str):
            found.find(_FRONT_MATTER, subject, f"{key} should be one line of text.", severity="warning")
    metadata = fields.get("metadata") or {}
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        found.find(_FRONT_MATTER, subject, "metadata should map names to text.", severity="warning")


def _name(skill: SkillFile, found: Collector) -> None:
    name = unicodedata.normalize("NFKC", skill.text("name"))
    # Not `resolve`, since a link's own name is the one that an agent sees.
    folder = unicodedata.normalize("NFKC", Path(os.path.normpath(skill.path.absolute())).parent.name)
    if not name:
        found.find("skill-name", str(skill.path), "It has no name.")
    elif faults := list(_name_faults(name, folder)):
        found.find("skill-name", str(skill.path), f"The name {shorten(name)} {' and '.join(faults)}.")


def _name_faults(name: str, folder: str) -> Iterator[str]:
    if len(name) > _LONGEST_NAME:
        yield f"has {len(name)} characters"
    if name != name.lower():
        yield "has capitals"
    if strange := dict.fromkeys(letter for letter in name if not letter.isalnum() and letter != "-"):
        yield f"contains {', '.join(map(repr, strange))}"
    if re.search("^-|--|-$", name):
        yield "has a hyphen at an end, or two together"
    if name != folder:
        yield f"differs from its folder's, {folder}"


def _description(skill: SkillFile, found: Collector) -> None:
    if not (length := len(skill.text("description"))):
        found.find("skill-description", str(skill.path), "It has no description, or one that is not text.")
    elif length > _LONGEST_DESCRIPTION:
        found.find("skill-description", str(skill.path), f"Its description has {length:,} characters.")


def _body(skill: SkillFile, found: Collector) -> None:
    if not (lines := len(skill.body.strip().splitlines())):
        found.find("skill-body", str(skill.path), "No instructions follow the front matter.")
    elif lines > _MOST_LINES:
        found.find("skill-body", str(skill.path), f"Its instructions have {lines:,} lines.")


def _reference(skill: SkillFile, reference: Reference, found: Collector) -> None:
    subject = f"{skill.path}:{reference.line}"
    home = Path(os.path.realpath(skill.path.parent))
    path = reference.path.replace("\\", "/").replace("\0", "")
    target = Path(os.path.realpath(home / path))
    severity: Severity = "error" if reference.is_link else "warning"
    if path.startswith("~/") or PureWindowsPath(path).drive or not target.is_relative_to(home):
        message = f"{shorten(reference.path, 200)} is outside the skill's folder."
        found.find("skill-outside-file", subject, message, severity=severity)
    elif not os.access(target, os.F_OK):
        has_folder = os.access(target.parent, os.F_OK) and target.parent.is_dir()
        siblings = [each.name for each in target.parent.iterdir()] if has_folder else []
        message = f"{shorten(reference.path, 200)} does not exist.{did_you_mean(target.name, siblings)}"
        # A mention of a folder that the skill does have is surely meant as the skill's own.
        found.find("skill-missing-file", subject, message, severity="error" if has_folder else severity)
