"""Our own run logs, a line at a time, so that one damaged line loses only its trial."""

from collections.abc import Iterator
from pathlib import Path

from mcp_qa_eval.checks.rules import steps_of
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.transcripts.transcript import Transcript


class Trials:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._questions: dict[int, str] = {}
        self._variants: dict[int, str] = {}
        self._errored: dict[TrialKey, Transcript] = {}

    def add_header(self, record: JsonObject) -> None:
        version = record.get("format")
        if isinstance(version, int) and version > Header.model_fields["format"].default:
            raise SetupError(f"{self._path} has format {version}, which is newer. Upgrade mcp-qa-eval.")
        header = Header.model_validate(record)
        self._questions = {n: f"{question.file}:{question.id}" for n, question in enumerate(header.questions)}
        several = len(header.variants) > 1
        self._variants = {n: f"@{variant.name}" for n, variant in enumerate(header.variants) if several}

    def add(self, line: int, record: JsonObject) -> Iterator[Transcript]:
        graded = GradedTrial.model_validate(record)
        question, variant, repeat = graded.key
        task = self._questions.get(question, str(question + 1))
        task += self._variants.get(variant, f"@{variant + 1}" if variant else "")
        passed = {"pass": True, "fail": False, "error": None}[graded.outcome]
        transcript = Transcript(f"{task}#{repeat + 1}", steps_of(graded.trial), line, task, passed)
        if passed is None:
            # Held back, since a resumed run tries it again further down.
            self._errored[graded.key] = transcript
        else:
            self._errored.pop(graded.key, None)
            yield transcript

    def finish(self) -> Iterator[Transcript]:
        yield from self._errored.values()
