"""The run log: one append-only JSONL file of headers, graded trials and the reasons for early stops."""
