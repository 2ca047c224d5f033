"""The command line: each command parses, calls one `api` function, and renders."""

from mcp_qa_eval.cli.app import main

__all__ = ["main"]
