"""The programs that can answer. A new client is a file here, a row below, and its name in `NamedAgent`."""

from mcp_qa_eval.agents.programs.base import Client
from mcp_qa_eval.agents.programs.claude_code import ClaudeCode
from mcp_qa_eval.agents.programs.codex import Codex

CLIENTS: dict[str, type[Client]] = {"claude-code": ClaudeCode, "codex": Codex}
