"""Runs the real command line in this process, which spares each test the SDKs' import time."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

from mcp_qa_eval.cli.app import invoke

COMMAND = [sys.executable, "-m", "mcp_qa_eval"]
"""For the tests that need a real process: signals, stdio, start-up."""


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def said(self):
        """Both streams on one line, so that a phrase is found however it was wrapped."""
        return " ".join((self.out + self.err).split())


def cli(*args, stdin=""):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), patch("sys.stdin", io.StringIO(stdin)):
        try:
            invoke([str(arg) for arg in args])
        except SystemExit as stop:
            return Outcome(stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")
