"""Which key goes to which server."""

import os
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.settings import ModelSettings
from mcp_qa_eval.models.routes import Route

NO_KEY = "none"
"""For servers that ask for no key, since the SDKs insist on one."""

_ISSUED_BY_VENDOR = re.compile("^sk-(ant|proj|svcacct|admin)-|T3BlbkFJ")
_OTHER_WAYS_IN = ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")


def has_credentials(settings: ModelSettings) -> bool:
    """Whether the user has set up the default model. It loads no SDK, and checks no key."""
    return bool(settings.base_url) or has_anthropic_credentials()


def has_anthropic_credentials() -> bool:
    variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", *_OTHER_WAYS_IN)
    return any(os.environ.get(name, "").strip() for name in variables) or _has_profile()


def key_in(variable: str) -> str | None:
    """A variable's key, registered as a secret and fit for a header."""
    key = os.environ.get(variable, "").strip()
    secrets.hide(key)
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{variable} holds a character that no key has. Copy the key again.")
    return key or None


def may_send(key: str, route: Route, *, home: str, url_variable: str) -> bool:
    """A key that a vendor issued is for that vendor's models, or for where the SDK's own variable points."""
    if not _ISSUED_BY_VENDOR.search(key) or route.is_vendors_model or not route.base_url:
        return True
    return urlsplit(route.base_url).netloc in (home, urlsplit(os.environ.get(url_variable, "")).netloc)


def hide_custom_headers(variable: str) -> None:
    lines = (line.partition(":") for line in os.environ.get(variable, "").splitlines())
    secrets.hide_named({name.strip(): value.strip() for name, _, value in lines})


def _has_profile() -> bool:
    if chosen := os.environ.get("ANTHROPIC_CONFIG_DIR"):
        folder = Path(chosen)
    elif sys.platform == "win32":
        folder = Path(os.environ.get("APPDATA", "~/AppData/Roaming"), "Anthropic")
    else:
        folder = Path("~/.config/anthropic")
    # The `os.path` forms, because they don't raise where there is no home folder or no right to read it.
    files = (os.path.expanduser(folder / name) for name in ("active_config", "configs/default.json"))  # noqa: PTH111
    return any(map(os.path.isfile, files))
