"""Schedules trials, makes them and appends them to the log."""

from mcp_qa_eval.runner.attempt import Bench
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.lender import Lender, open_lender, open_toolbox
from mcp_qa_eval.runner.replay import Recordings
from mcp_qa_eval.runner.schedule import run_trials

__all__ = ["Bench", "Budget", "Lender", "Recordings", "open_lender", "open_toolbox", "run_trials"]
