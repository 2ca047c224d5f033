"""The targets that need no config."""

import os
import re
import sys

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.targets.spec import PORT

PRESETS = ("demo", "notes", "helpdesk", "memos", "serve")
_TOKEN = "memos_pat_demo"
_MEMOS_TAG = "0.30.0-rc.1"


def preset(name: str, transport: str | None) -> tuple[str, JsonObject]:
    """The name for reports and the table of `demo`, `notes:empty`, `memos:0.30.0` and the like."""
    base, _, variant = name.partition(":")
    if transport == "sse" or (base, transport) in (("memos", "stdio"), ("serve", "http")):
        raise SetupError(f"The target {base} does not speak {transport}. Drop --transport.")
    if base == "memos":
        return _memos(variant or _MEMOS_TAG)
    if base == "serve":
        return _serve(name)
    if variant not in ("", "empty"):
        raise SetupError(f"There is no target {name}. Write {base}, or {base}:empty for one with no data.")
    table: JsonObject = {
        # -P, since a server's own project may well have an `mcp` folder that would hide the SDK.
        "command": [sys.executable, "-P", "-m", "mcp_qa_eval.demo", "memos" if base == "demo" else base],
        "args": ["--empty"] if variant else [],
        "transport": transport or ("http" if base == "demo" else "stdio"),
        "throwaway": True,
    }
    if table["transport"] == "stdio":
        table["command"] += ["--stdio"]
        table["env"] = _import_path()
    else:
        table["command"] += ["--port", PORT, "--token", _TOKEN]
        table |= {"token": _TOKEN, "health_path": "/healthz"}
    return name, table


def _import_path() -> dict[str, str]:
    return {key: os.environ[key] for key in ["PYTHONPATH"] if key in os.environ}


def _serve(name: str) -> tuple[str, JsonObject]:
    if name != "serve":
        raise SetupError(f"There is no target {name}. Write serve.")
    command = [sys.executable, "-P", "-m", "mcp_qa_eval", "serve"]
    return name, {"command": command, "transport": "stdio", "env": _import_path()}


def _memos(tag: str) -> tuple[str, JsonObject]:
    if not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
        raise SetupError(f"{tag} is not an image tag. Write it as in memos:{_MEMOS_TAG}.")
    # The project's git tags begin with a v, and its image tags don't.
    tag = re.sub(r"^v(?=\d)", "", tag)
    return f"memos:{tag}", {
        "image": f"neosmemo/memos:{tag}",
        "env": {
            "MEMOS_DEMO": "true",
            "MEMOS_DRIVER": "sqlite",
            "MEMOS_INSTANCE_URL": "http://localhost:5230",
        },
        "transport": "http",
        "port": 5230,
        "health_path": "/healthz",
        "token": _TOKEN,
        # memos answers a bad token with the public memos, not with 401.
        "first_call": "auth_get_current_user",
    }
