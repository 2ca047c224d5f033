"""Claude Code, in print mode."""

import json
from pathlib import Path

from mcp_qa_eval.agents.programs.base import (
    SERVER_NAME,
    Access,
    Choice,
    Client,
    Finished,
    Launch,
    Output,
    counts,
)
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject, objects_in
from mcp_qa_eval.core.trial import Task, Usage

# Not --bare or --restricted, which lose the sign-in, nor --safe-mode, which drops our server.
_FLAGS = (
    *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--strict-mcp-config", "--tools", "ToolSearch", "--allowedTools", f"mcp__{SERVER_NAME}"),
    *("--permission-mode", "dontAsk", "--disable-slash-commands", "--no-session-persistence"),
    *(
        "--settings",
        json.dumps({"disableAllHooks": True, "outputStyle": "default", "agent": "", "language": ""}),
    ),
)
_NO_MEMORY = {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
_DENIED = "Claude Code let its model call no tool. Check the `permissions` in its settings, and run `lint`."
_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class ClaudeCode(Client):
    title = "Claude Code"
    command = "claude"
    package = "@anthropic-ai/claude-code"
    oldest = "2.1.248"
    tells_cost = True
    provider = "anthropic:"
    longest_result = 50_000
    drops_text = True
    sign_in = "Run `claude auth login`, or export ANTHROPIC_API_KEY: a client gets nothing from .env."

    async def check_set_up(self) -> None:
        if (await self.ask("auth", "status")).status != 0:
            raise SetupError(f"{self.title} is signed out. {self.sign_in}")
        if any(any(Path(folder).glob("managed-*")) for folder in _MANAGED):
            self.caveats = (
                "Claude Code applied this machine's managed settings, which can't be turned off.",
            )

    def launch(self, task: Task, choice: Choice, access: Access) -> Launch:
        words = [
            self.path,
            *_FLAGS,
            "--mcp-config",
            str(access.config),
            "--append-system-prompt",
            task.system,
        ]
        words += ["--model", choice.model.removeprefix(self.provider)] if choice.model else []
        words += ["--effort", choice.effort] if choice.effort else []
        # Without client_composed, `@/path` attaches that file, and a leading slash is a command.
        message = {
            "type": "user",
            "client_composed": True,
            "message": {"role": "user", "content": task.prompt},
        }
        # Our --tool-timeout decides, so that a slow call is never a wrong answer.
        patience = {"MCP_TOOL_TIMEOUT": str(round(1000 * choice.timeout))}
        return Launch(words, json.dumps(message) + "\n", _NO_MEMORY | patience)

    def read(self, finished: Finished, meta: JsonObject) -> Output:
        init: JsonObject = {}
        result: JsonObject = {}
        texts: list[str] = []
        for event in finished.events:
            match event:
                case {"type": "system", "subtype": "init"}:
                    init = event
                case {"type": "assistant", "message": {"content": list(blocks)}}:
                    texts += [
                        each["text"]
                        for each in blocks
                        if isinstance(each, dict) and isinstance(each.get("text"), str)
                    ]
                case {"type": "result"}:
                    result = event
        reply, dollars = str(result.get("result") or ""), result.get("total_cost_usd")
        failed = not result or bool(result.get("is_error"))
        tokens = dict(
            zip(
                ("input", "output", "cache_read", "cache_write"),
                counts(result.get("usage"), *_TOKENS),
                strict=True,
            )
        )
        offered = init.get("tools")
        has_none = isinstance(offered, list) and not any(str(name).startswith("mcp__") for name in offered)
        return Output(
            withheld=_DENIED if has_none or result.get("permission_denials") else "",
            reply=reply,
            remarks=[text for text in texts if text.strip() not in reply],
            usage=Usage(**tokens, dollars=dollars if isinstance(dollars, int | float) else None),
            model=str(init["model"]) if init.get("model") else None,
            error=(reply or " ".join(map(str, result.get("errors") or texts[-1:]))) if failed else None,
            is_connected=all(each.get("status") != "failed" for each in objects_in(init.get("mcp_servers"))),
            is_signed_out=failed and result.get("api_error_status") == 401,
        )
