"""The bundled MCP servers. They import nothing else of ours, so that the image needs only this folder."""

from mcp_qa_eval.demo.errors import StartError

NAMES = ("memos", "notes", "helpdesk")
DEFAULT_PORT = 8099
DEFAULT_TOKEN = "memos_pat_demo"

__all__ = ["DEFAULT_PORT", "DEFAULT_TOKEN", "NAMES", "StartError"]
