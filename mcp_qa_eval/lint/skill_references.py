"""The files that a skill's instructions point to."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from mcp_qa_eval.skills import SkillFile

_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]+:|//|#", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"[{}<>*$…]|\.\.\.")
# The folders that the specification names. Any other path in a command may be the user's own.
_MENTION = re.compile(
    r"(?<![\w./\\~$}>-])(?:\./|(?:\.\./)+(?:[\w.-]+/)?)?(?:scripts|references|assets)/[\w./-]*\.[A-Za-z]\w*(?![\w/*{<-])"
)
_PARENT_PATH = re.compile(r"(?:\.\./)+[\w./-]*\w\.[A-Za-z]\w*")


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
