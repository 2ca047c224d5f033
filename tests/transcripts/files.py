import json
from pathlib import Path

from mcp_qa_eval.results.score import BadLine, ScoreTotals
from mcp_qa_eval.transcripts.reading import score_file


def save(*records):
    path = Path("transcripts.jsonl")
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def findings(path):
    """A bad line's number, or a transcript's id with its rules and steps."""
    return [
        item.line
        if isinstance(item, BadLine)
        else (item.session_id, [(violation.rule, violation.step) for violation in item.violations])
        for item in score_file(path)
    ]


def totals_of(path):
    totals = ScoreTotals()
    for item in score_file(path):
        totals.add(item)
    return totals
