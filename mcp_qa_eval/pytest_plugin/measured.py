"""What the session's run found, in a form that xdist workers can hand to each other."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from mcp_qa_eval.core.frozen import Frozen

Selection = Mapping[Path, set[str]]
"""The ids of the questions to ask, by their file."""


class Finding(Frozen):
    outcome: Literal["pass", "fail", "error", "skip"]
    text: str = ""


class Measured(Frozen):
    findings: dict[Path, dict[str, Finding]] = {}
    otherwise: Finding
    """For a question that the run says nothing of."""
    overview: str = ""

    def finding(self, file: Path, question_id: str) -> Finding:
        return self.findings.get(file, {}).get(question_id, self.otherwise)


def measure_once(selected: Selection, shared_folder: Path | None) -> Measured:
    """Of the processes that share the folder, the first runs everything, and the others wait for it."""
    # Collection has no need of the runner, which is slow to import.
    from mcp_qa_eval.pytest_plugin.running import measure
    from mcp_qa_eval.targets.locks import try_lock

    if shared_folder is None:
        return measure(selected)
    shared_folder.mkdir(parents=True, exist_ok=True)  # A remote worker has none yet.
    saved = shared_folder / "measured.json"
    with (shared_folder / "lock").open("ab") as lock:
        while not try_lock(lock):
            time.sleep(0.1)
        if not saved.exists():
            saved.write_text(measure(selected).model_dump_json(), encoding="utf-8")
        return Measured.model_validate_json(saved.read_bytes())
