"""Runs the real command line in this process, which spares each test the SDKs' import time."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from unittest.mock import patch

from typer.main import get_command

from mcp_qa_eval.cli.app import PROGRAM, build_app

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


@cache
def _parser(command):
    """Building one takes a quarter of a short command's time."""
    return get_command(build_app(only=command))


def cli(*args, stdin=""):
    words = [str(arg) for arg in args]
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), patch("sys.stdin", io.StringIO(stdin)):
        try:
            _parser(next(iter(words), None))(words, prog_name=PROGRAM)
        except SystemExit as stop:
            return Outcome(stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")
