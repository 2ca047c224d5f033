"""A note-sharing server with the tools and result shapes of memos, over SQLite."""

from mcp.server import Server

from mcp_qa_eval.demo.memos import reading, writing
from mcp_qa_eval.demo.memos.store import Store
from mcp_qa_eval.demo.seed import Seed

SEED_FILE = "memos.sql"
INSTRUCTIONS = (
    "Memos are short Markdown notes. Start with memo_list_memos: it returns each memo's full content, "
    "creator, tags and reactions. Other tools take the ids that it returns."
)


def build(seed: Seed | None) -> Server:
    return (reading.tools + writing.tools).server("memos", Store(seed), instructions=INSTRUCTIONS)
