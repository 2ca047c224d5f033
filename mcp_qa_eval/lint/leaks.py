"""What an error should not give away."""

import re

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.text import shorten

_STACK_TRACE = re.compile(
    r"Traceback \(most recent call last\)|File \"[^\"\n]{1,300}\", line \d+"  # Python
    r"|\bat [^\n]{0,300}\.[cm]?[jt]sx?:\d+:\d+"  # JavaScript
    r"|goroutine \d+ \[|\.go:\d+ \+0x"  # Go
    r"|\bat [\w.$<>/]{1,300}\(\w+\.(?:java|kt|scala):\d+\)"  # The JVM
    r"|\.cs:line \d+|\.rb:\d+:in |panicked at |\.php\(\d+\): "
)
_PATH = re.compile(
    r"(?:(?<![\w./:#~-])|(?<=file://))"
    r"/(?:home|Users|root|usr|var|opt|srv|etc|tmp|mnt|app|private|workspace)/[\w.@+/-]+"
    r"|(?<!\w)[A-Za-z]:\\{1,2}[\w.-]{2,}\\[\w.\\-]+"
)
_TOKEN = re.compile(
    r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abps]-[\w-]{20,}|AKIA[A-Z0-9]{16}"
    r"|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})"
    r"|(?<=Bearer )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}"
    r"|(?<=://)[\w.-]{1,100}:[^\s/@]{6,200}(?=@)"
)


def hide_tokens(text: str) -> None:
    """Register whatever has the shape of a credential, so that no finding repeats it."""
    for token in _TOKEN.findall(text):
        secrets.hide(token)


def leaks(error: str) -> dict[str, str]:
    """The message for each rule that an error's text breaks."""
    found = {}
    text = secrets.redact(error)
    if trace := _STACK_TRACE.search(text.replace('\\"', '"')):
        found["leaked-stack-trace"] = f"shows a stack trace: {shorten(trace[0], 120)}"
    if path := _PATH.search(text):
        found["leaked-path"] = f"shows a path on the server: {shorten(path[0].rstrip('.'), 120)}"
    if (start := text.find(secrets.REDACTED)) >= 0:
        found["leaked-token"] = f"holds a credential: {shorten(text[max(0, start - 40) : start + 40], 120)}"
    return found
