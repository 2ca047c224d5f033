"""Codex, through `codex exec`."""

import re
from pathlib import Path
from typing import Any

import tomlkit

from mcp_qa_eval.agents.programs.base import (
    SERVER_NAME,
    UNTOLD,
    Access,
    Choice,
    Client,
    Finished,
    Launch,
    Output,
    counts,
)
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.trial import Task, Usage

_FLAGS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", "read-only")
_SETTINGS = (
    *("approval_policy=never", "web_search=disabled", "notify=[]", "agents.enabled=false"),
    *("skills.include_instructions=false", "analytics.enabled=false"),
)
_FEATURES = (
    *("shell_tool", "view_image", "image_generation", "apps", "plugins", "hooks", "memories", "goals"),
    "unbounded_connection_retries",
)
# apply_patch stays listed, and with an exec server it would open any file.
_NO_FILES = {"CODEX_EXEC_SERVER_URL": "none"}
_SKILL = re.compile(r"\$(?=[\w:-]*[^\W\d])")


class Codex(Client):
    title = "Codex"
    command = "codex"
    package = "@openai/codex"
    oldest = "0.177.0"
    provider = "openai:"
    longest_result = 40_000
    sign_in = "Run `codex login`, or export CODEX_API_KEY: a client gets nothing from .env."

    async def check_set_up(self) -> None:
        # The user's own CODEX_HOME holds the sign-in, so its servers are turned off one by one.
        listed = await self.ask("mcp", "list")  # With --json it would print their secrets.
        if listed.status != 0:
            raise SetupError(f"`codex mcp list` failed. Mend Codex's config.{listed.last_words()}")
        self._others = _first_columns(listed.stdout)
        self.caveats = tuple(
            f"Codex loaded your own {name}, which can't be turned off. To measure without it, move it aside."
            for name in _always_loaded(Path(self.env.get("CODEX_HOME") or Path.home() / ".codex"))
        )
        if self.env.get("CODEX_API_KEY") or self.env.get("OPENAI_API_KEY"):
            return
        if (await self.ask("login", "status")).status != 0:
            # It says that of a working provider of the user's own too, so only a request can tell.
            tried = self.read(await self.run(self._launch("Reply with the word ready.", {}, {})), {})
            said = shorten(tried.error or "", 300)
            if tried.is_signed_out:
                raise SetupError(f"{self.title} is signed out. {self.sign_in}")
            if tried.error is not None and "usage limit" not in said:
                raise SetupError(
                    f"{self.title} is not signed in, and a request without that failed. {said} "
                    f"Mend the provider in its config, if you have one. Otherwise: {self.sign_in}"
                )

    def launch(self, task: Task, choice: Choice, access: Access) -> Launch:
        name = SERVER_NAME
        while name in self._others:
            name += "2"
        ours = {
            "url": access.url,
            "bearer_token_env_var": "EVAL_MCP_TOKEN",
            "required": True,
            "tool_timeout_sec": choice.timeout,  # Our --tool-timeout decides.
            # Otherwise Codex refuses a write itself, and the proxy has no record of it.
            "default_tools_approval_mode": "approve",
        }
        settings = {"developer_instructions": task.system, "model_reasoning_effort": choice.effort}
        # `$name` would load that skill. A zero-width space parts the two.
        return self._launch(_SKILL.sub("$\u200b", task.prompt), {name: ours}, settings, choice.model)

    def _launch(
        self, prompt: str, servers: JsonObject, settings: JsonObject, model: str | None = None
    ) -> Launch:
        servers = {name: {"enabled": False} for name in self._others} | servers
        given = [
            f"{key}={_toml(value)}" for key, value in ({"mcp_servers": servers} | settings).items() if value
        ]
        words = [self.path, *_FLAGS, *(["-m", model.removeprefix(self.provider)] if model else [])]
        words += [word for setting in (*given, *_SETTINGS) for word in ("-c", setting)]
        words += [word for feature in _FEATURES for word in ("--disable", feature)]
        return Launch([*words, "-"], prompt, _NO_FILES)

    def read(self, finished: Finished, meta: JsonObject) -> Output:
        texts: list[str] = []
        usage, is_done, error = UNTOLD, False, ""
        for event in finished.events:
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                    texts.append(text)
                case {"type": "turn.completed"}:
                    whole, cached, output = counts(
                        event.get("usage"), "input_tokens", "cached_input_tokens", "output_tokens"
                    )
                    usage = Usage(
                        input=max(0, whole - cached), cache_read=cached, output=output, dollars=None
                    )
                    is_done = True
                case {"type": "turn.failed", "error": {"message": str(said)}} | {
                    "type": "error",
                    "message": str(said),
                }:
                    error = said
        turn = meta.get("x-codex-turn-metadata")
        return Output(
            reply=texts[-1] if texts else "",
            remarks=texts[:-1],
            usage=usage,
            model=str(turn["model"]) if isinstance(turn, dict) and turn.get("model") else None,
            error=None if is_done else error,
            is_signed_out=not is_done and "401 Unauthorized" in error,
        )


def _always_loaded(home: Path) -> list[str]:
    names = [name for name in ("AGENTS.override.md", "AGENTS.md") if (home / name).is_file()][:1]
    config = read_text(home / "config.toml") if (home / "config.toml").is_file() else ""
    return names + re.findall(r"(?m)^\s*(model_instructions_file|instructions)\s*=", config)


def _first_columns(tables: str) -> list[str]:
    """A name may hold spaces, so each table's header says where the column ends."""
    names, width = [], 0
    for line in tables.splitlines():
        if not width and (header := re.match(r"Name +(?=\S)", line)):
            width = header.end()
        elif not line.strip():
            width = 0
        elif width:
            names.append(line[:width].strip())
    return names


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return str(tomlkit.item(value).as_string())
    return (
        "{" + ",".join(f"{tomlkit.key(key).as_string()}={_toml(item)}" for key, item in value.items()) + "}"
    )
