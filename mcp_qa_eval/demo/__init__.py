"""The bundled MCP servers. They import nothing else of ours, so that the image needs only this folder."""

NAMES = ("memos", "notes", "helpdesk")
DEFAULT_PORT = 8099
DEFAULT_TOKEN = "memos_pat_demo"


class StartError(Exception):
    """A server cannot start as asked. The message names the cause and the fix."""


class ToolError(Exception):
    """A call is refused. The message goes to the model, and says what to try next."""
