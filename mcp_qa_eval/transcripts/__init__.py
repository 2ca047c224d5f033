"""Scores transcripts made elsewhere by the rule checks, one at a time."""

from mcp_qa_eval.transcripts.one_line import parse_transcript
from mcp_qa_eval.transcripts.reading import read_transcripts
from mcp_qa_eval.transcripts.scoring import ScoredTranscript, TaskScore, Totals, score, score_file
from mcp_qa_eval.transcripts.transcript import BadLine, Transcript

__all__ = [
    "BadLine",
    "ScoredTranscript",
    "TaskScore",
    "Totals",
    "Transcript",
    "parse_transcript",
    "read_transcripts",
    "score",
    "score_file",
]
