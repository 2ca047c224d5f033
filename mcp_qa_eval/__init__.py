"""Find out whether a model can really use your MCP server, and what to fix."""

__version__ = "0.1.0"
