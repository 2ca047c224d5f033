"""The run log: one append-only JSONL file of headers, graded trials and the reasons for early stops."""

from mcp_qa_eval.runlog.identity import differences
from mcp_qa_eval.runlog.places import find_log, new_log_path
from mcp_qa_eval.runlog.reader import is_log, load_run
from mcp_qa_eval.runlog.shards import merge
from mcp_qa_eval.runlog.writer import LogWriter

__all__ = ["LogWriter", "differences", "find_log", "is_log", "load_run", "merge", "new_log_path"]
