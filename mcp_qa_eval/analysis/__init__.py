"""Every number and verdict that is derived from a run."""

from mcp_qa_eval.analysis.baseline import check_baseline, make_baseline, read_baseline, write_baseline
from mcp_qa_eval.analysis.comparison import Comparison, compare
from mcp_qa_eval.analysis.summary import Summary, summarise

__all__ = [
    "Comparison",
    "Summary",
    "check_baseline",
    "compare",
    "make_baseline",
    "read_baseline",
    "summarise",
    "write_baseline",
]
