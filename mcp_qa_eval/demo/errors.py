class StartError(Exception):
    """A server cannot start as asked. The message names the cause and the fix."""


class ToolError(Exception):
    """A call is refused. The message goes to the model, and says what to try next."""
