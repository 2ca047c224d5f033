"""One test a question. Every pytest session loads this file, so it imports no more until it is asked to."""

from __future__ import annotations  # An old pytest lacks the names in the annotations.

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("mcp-qa-eval").addoption(
        "--mcp-qa-eval",
        action="store_true",
        help="Collect the question files among the given files and folders, one test a question.",
    )
    parser.addini(
        "mcp_qa_eval_files",
        type="args",
        help="Question files, folders or glob patterns to collect, even without --mcp-qa-eval.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "mcp_qa_eval: a question from a question file.")
    if config.getoption("mcp_qa_eval") or config.getini("mcp_qa_eval_files"):
        if getattr(pytest, "version_tuple", ()) < (7, 4):
            raise pytest.UsageError(
                f"mcp-qa-eval needs pytest 7.4 or later, and this is {pytest.__version__}. Upgrade pytest."
            )
        from mcp_qa_eval.pytest_plugin.collection import Hooks

        config.pluginmanager.register(Hooks(config), "mcp-qa-eval-hooks")
