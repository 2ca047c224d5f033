"""The fields that a memo's Markdown implies."""

import re

from mcp_qa_eval.demo.memos.shapes import Property

SNIPPET_LENGTH = 64
FENCED = re.compile(r"^(```|~~~).*?(?:^\1|\Z)", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"`[^`\n]*`")
TAG = re.compile(r"(?<!\S)#(\w[\w/-]*)")
TASK = re.compile(r"^[ \t]*[-*+] \[([ xX])\] ", re.MULTILINE)
TITLE = re.compile(r"# +(.+)")
MARKUP = re.compile(r"^#+ |^> |^[-*+] (\[[ xX]\] )?|[*`]", re.MULTILINE)


def tags(content: str) -> list[str]:
    return list(dict.fromkeys(TAG.findall(_prose(content))))


def properties(content: str) -> Property:
    prose = _prose(content)
    boxes = TASK.findall(prose)
    title = TITLE.match(content)
    return Property(
        hasLink="http://" in prose or "https://" in prose,
        hasTaskList=bool(boxes),
        hasCode=bool(FENCED.search(content)),
        hasIncompleteTasks=" " in boxes,
        title=title[1].strip() if title else "",
    )


def snippet(content: str) -> str:
    text = " ".join(MARKUP.sub("", FENCED.sub("", content)).split())
    return text if len(text) <= SNIPPET_LENGTH else f"{text[:SNIPPET_LENGTH].rsplit(' ', 1)[0]} ..."


def _prose(content: str) -> str:
    return INLINE_CODE.sub("", FENCED.sub("", content))
