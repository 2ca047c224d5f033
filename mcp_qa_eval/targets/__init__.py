"""Lends ready servers: containers, compose services, child processes and URLs."""

from mcp_qa_eval.targets.choose import choose_targets

__all__ = ["choose_targets"]
