"""The logs of one `run`: the one that it writes, and those that it resumes or replays."""

from dataclasses import replace

from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.run import Header, Run
from mcp_qa_eval.core.settings import RunSettings
from mcp_qa_eval.core.trial import TrialKey
from mcp_qa_eval.runlog import LogWriter, differences, find_log, load_run, new_log_path


class Logbook:
    def __init__(self, settings: RunSettings) -> None:
        self._resumed = load_run(find_log(settings.resume)) if settings.resume else None
        self.replayed = load_run(find_log(settings.replay)) if settings.replay else None
        self.path = self._resumed.path if self._resumed else settings.log or new_log_path()
        if settings.log and settings.log.resolve() != self.path.resolve():
            raise SetupError(f"--resume adds to {self.path}, but --log names {settings.log}. Drop --log.")

    def still_to_do(self, header: Header) -> list[TrialKey]:
        """The missing and the errored. Raises `SetupError` if the finished ones measured something else."""
        earlier = self._resumed
        if earlier is None or not earlier.offsets:
            return list(header.plan())
        changed = differences(earlier.header, header)
        changed += ["--shard"] if earlier.header.shard != header.shard else []
        changed += ["--repeat"] if earlier.header.repeat > header.repeat else []
        if changed:
            raise SetupError(
                f"Cannot resume {earlier.path}: {' and '.join(changed)} changed since it began. "
                "Undo that, or drop --resume to start a new run."
            )
        done = {graded.key for graded in earlier.trials() if graded.outcome != "error"}
        return [key for key in header.plan() if key not in done]

    def open(self, header: Header) -> LogWriter:
        writer = LogWriter.resume(self._resumed) if self._resumed else LogWriter.create(self.path)
        if self.replayed and writer.moved_aside and self.replayed.path.resolve() == self.path.resolve():
            self.replayed = replace(self.replayed, path=writer.moved_aside)
        try:
            writer.append(header)
        except OutageError as error:
            writer.close()
            raise SetupError(str(error)) from error  # Nothing is spent yet, and there is no run to report.
        return writer

    def never_started(self, header: Header, reason: str) -> Run:
        """Record that the server was not reached. A resumed log keeps the header that knows its tools."""
        with LogWriter.resume(self._resumed) if self._resumed else self.open(header) as writer:
            writer.stop(reason)
        return load_run(self.path)
