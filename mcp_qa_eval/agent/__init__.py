"""The ways to attempt a question: a model's tool loop, a proof, or a script."""

from mcp_qa_eval.agent.loop import converse
from mcp_qa_eval.agent.prompt import SYSTEM_PROMPT, system_for
from mcp_qa_eval.agent.without_model import answer_by_proof, follow_script

__all__ = ["SYSTEM_PROMPT", "answer_by_proof", "converse", "follow_script", "system_for"]
