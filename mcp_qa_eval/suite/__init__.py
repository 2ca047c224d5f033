"""Question files: finding, reading and updating them."""

from mcp_qa_eval.suite.files import find_files
from mcp_qa_eval.suite.reader import read_file
from mcp_qa_eval.suite.render import render_question
from mcp_qa_eval.suite.rewrite import rewrite_answers
from mcp_qa_eval.suite.selection import select

__all__ = ["find_files", "read_file", "render_question", "rewrite_answers", "select"]
