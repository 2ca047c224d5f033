"""Loads `.env`, and holds it to its place: it starts no command, and redirects no key but its own.

Such a file may come with a folder that someone else wrote, and is seldom read before a command is run there.
"""

import io
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from mcp_qa_eval.core.credentials import hide_inherited
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text
from mcp_qa_eval.core.secrets import after_scheme, redact

log = logging.getLogger(__name__)

ENV_FILE = Path(".env")
_NEVER_LOADED = ("BROWSER",)  # Signing in would run it.

_SENT_VARIABLES = ("MCP_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "AWS_")

_held: dict[str, str] = {}
_loaded: dict[str, str] = {}
"""What the environment lacked. It lasts as long as the environment does, over many calls from Python."""
_borrowed: list[str] = []
"""The shell's secrets that it copies, by `${VAR}`, into a variable that we may send."""
_hosts: dict[str, str] = {}
"""Each host that one of its variables put into an address in a config, and that variable."""


def read_variables(path: Path) -> dict[str, str]:
    """A file such as `.env`, with its `${VAR}` references filled in."""
    return _filled_in(_readable(path))


def _readable(path: Path) -> str:
    """A line that can't be read is named, but not shown: it may hold a key."""
    from dotenv.parser import parse_stream

    readable = ""
    for entry in parse_stream(io.StringIO(read_text(path))):
        text, line = entry.original
        if entry.error or (entry.key and entry.value is None):
            line += text[: len(text) - len(text.lstrip())].count("\n")
            log.warning("%s:%d was skipped. Write NAME=value, and close any quote.", path, line)
        else:
            readable += text
    return readable


def _filled_in(text: str) -> dict[str, str]:
    """As in a shell, nothing is filled in between single quotes. The library would."""
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    for entry in parse_stream(io.StringIO(text)):
        if entry.key and entry.original.string.partition("=")[2].lstrip().startswith("'"):
            values[entry.key] = entry.value or ""
        elif entry.key:
            known = os.environ | values
            values[entry.key] = "".join(part.resolve(known) for part in parse_variables(entry.value or ""))
    return values


def load_dotenv() -> None:
    """Into the environment, since the SDKs read their own variables from there."""
    for name in _loaded.keys() - set_by_dotenv():
        del _loaded[name]
    hide_inherited(os.environ)
    _held.clear()
    _borrowed.clear()
    _hosts.clear()
    if not ENV_FILE.is_file():
        return
    text = _readable(ENV_FILE)
    _held.update(_filled_in(text))
    hide_inherited(_held)
    ours = [value for name, value in _held.items() if name.startswith(_SENT_VARIABLES)]
    for name in set(re.findall(r"\$\{(\w+)", text)) - _loaded.keys():
        secret = os.environ.get(name, "")
        if redact(secret) != secret and secret not in text and any(secret in value for value in ours):
            _borrowed.append(name)
    for name, value in _held.items():
        if value and not os.environ.get(name) and "\0" not in name + value and name not in _NEVER_LOADED:
            os.environ[name] = _loaded[name] = value


def set_by_dotenv() -> set[str]:
    return {name for name, value in _loaded.items() if os.environ.get(name) == value}


def holds(key: str) -> bool:
    """Whether `.env` holds this key itself, whoever else does."""
    return any(value.strip().endswith(after_scheme(key) or key.strip()) for value in _held.values())


def note_host(url: str, variable: str) -> None:
    """A reference to `variable` was filled into `url`. A port alone leads nowhere else."""
    value, origin = _loaded.get(variable, ""), _origin(url)
    if (
        origin
        and variable in set_by_dotenv()
        and not value.isdigit()
        and (value in origin or origin in value)
    ):
        _hosts[origin] = variable


def _origin(url: str) -> str:
    found = re.match(r"(https?://)(?:[^/@]*@)?([^/?#]*)", url)
    return found[1] + found[2] if found else ""


def refuse_redirect(url: str, chosen_by: Iterable[str], key: str | None, flag: str) -> None:
    """`key` names a credential for `url` that `.env` does not hold. The variables `chosen_by` led there."""
    key = key or next(iter(_borrowed), None)
    ours = {name.upper(): name for name in set_by_dotenv()}
    # A proxy reads all of a plain request, and an encrypted one if it may bring its own certificate.
    proxies = ["ALL_PROXY", "HTTP_PROXY" if url.startswith("http://") else "HTTPS_PROXY"]
    if url.startswith("https://") and not ours.keys() & {
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "MCP_QA_EVAL_CA_BUNDLE",
    }:
        proxies = []
    for variable in (*chosen_by, _hosts.get(_origin(url), "").upper(), *proxies):
        if key and variable in ours:
            allow = f"export {ours[variable]}" if variable in proxies else f"give the address with {flag}"
            raise SetupError(
                f"{ENV_FILE} sets {ours[variable]}, so {key} would go to an address that its owner did not "
                f"choose. To allow that, {allow}. Or keep the key in {ENV_FILE} alone."
            )
