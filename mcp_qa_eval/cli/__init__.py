"""The command line: each command parses, calls one function of `commands`, and shows its result."""

from mcp_qa_eval.cli.app import main

__all__ = ["main"]
