"""Lends ready servers: containers, compose services, child processes and URLs."""

from mcp_qa_eval.targets.choose import choose_targets
from mcp_qa_eval.targets.table import render_table

__all__ = ["choose_targets", "render_table"]
