"""The main step of action.yml: runs one command, writes the job summary, and exits as the command did."""

import io
import json
import os
import shlex
import sys
import tempfile
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

from mcp_qa_eval.cli import print_crash
from mcp_qa_eval.core.errors import ExitStatus

CHECKLIST = ("report.md", "junit.xml")
OF_A_RUN = ("report.html", "report.json")
REPORTS = {"gate": CHECKLIST, "run": CHECKLIST + OF_A_RUN, "report": CHECKLIST + OF_A_RUN, "verify": ()}
LARGEST_SUMMARY = 1_000_000  # GitHub drops the whole of one that is over 1 MiB.


def set_output(name: str, value: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.write(f"{name}={'' if value is None else value}\n")


def write_summary(markdown: str) -> None:
    data = markdown.encode()
    if len(data) > LARGEST_SUMMARY:
        data = data[:LARGEST_SUMMARY].rpartition(b"\n")[0] + b"\n\nThe rest is in the artifact.\n"
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("ab") as file:
        file.write(data)


def words(name: str) -> list[str]:
    lexer = shlex.shlex(os.environ[f"INPUT_{name.upper()}"], posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.environ["RUNNER_OS"] == "Windows":
        lexer.escape = ""  # There, a backslash is part of a path.
    try:
        return list(lexer)
    except ValueError as error:
        raise ValueError(f"Cannot read the input `{name}`: {error}. Check its quotes.") from None


def command_line(folder: Path) -> list[str]:
    command, files, args = os.environ["INPUT_COMMAND"].strip(), words("files"), words("args")
    if command not in REPORTS:
        raise ValueError("The input `command` must be gate, run, verify or report.")
    ours = [f"--output={folder / name}" for name in REPORTS[command]]
    if command in ("gate", "run") and not any(arg.startswith("--resume") for arg in args):
        ours.append(f"--log={folder / 'run.jsonl'}")
    ours += [f"--agent={name}" for name in os.environ["INPUT_AGENT"].replace(",", " ").split()]
    return [command, *files, *ours, *args]


def status_of(args: list[str]) -> int:
    from mcp_qa_eval.cli.app import invoke  # Here, so that a failed import is reported as a crash.

    try:
        invoke(args)
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def evaluate(folder: Path) -> int:
    try:
        args = command_line(folder)
    except ValueError as error:
        print(f"Error: {error}", file=sys.stderr)
        return int(ExitStatus.BAD_SETUP)
    if args[0] != "verify":
        status = status_of(args)
        if args[0] == "gate" and (folder / "run.jsonl").exists():
            from mcp_qa_eval import load_run

            result = load_run(folder / "run.jsonl")
            for name in OF_A_RUN:
                result.write(folder / name)
        return status
    with redirect_stdout(io.StringIO()) as printed:
        status = status_of(args)
    if text := printed.getvalue():
        print(text, end="")
        # Indented, since a server's text could close a fence.
        report = f"## Pinned answers\n\nNo model took part.\n\n{textwrap.indent(text, '    ')}"
        (folder / "report.md").write_text(report, encoding="utf-8")
    return status


def publish(folder: Path, status: int) -> None:
    if (folder / "report.json").exists():
        set_output("score", json.loads((folder / "report.json").read_bytes())["score"])
    if (folder / "report.md").exists():
        write_summary((folder / "report.md").read_text(encoding="utf-8"))
    else:
        write_summary(f"## No report\n\nmcp-qa-eval exited with status {status}. The step's log says why.\n")


if __name__ == "__main__":
    folder = Path(tempfile.mkdtemp(prefix="mcp-qa-eval-", dir=os.environ["RUNNER_TEMP"]))
    set_output("folder", folder)
    try:
        status = evaluate(folder)
        publish(folder, status)
    except Exception:
        status = int(ExitStatus.UNMEASURED)
        print_crash()
        write_summary(
            f"## No verdict\n\nmcp-qa-eval crashed (status {status}). The step's log has the traceback.\n"
        )
    set_output("status", status)
    sys.exit(status)
