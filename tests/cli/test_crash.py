"""A crash measured nothing, so its status is never 1."""

import subprocess
import sys

import pytest

CRASHES = """
from unittest.mock import patch
from mcp_qa_eval.cli import main
from mcp_qa_eval.core.secrets import hide

hide("a-secret-token")
with patch("mcp_qa_eval.commands.validate.validate_files", side_effect={}("a-secret-token")):
    main()
"""
LACKS_A_DEPENDENCY = "import sys; sys.modules['rich'] = None; import mcp_qa_eval.__main__"


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (CRASHES.format("KeyError"), "KeyError"),
        (CRASHES.format("EOFError"), "EOFError"),
        (LACKS_A_DEPENDENCY, "ModuleNotFoundError"),
    ],
    ids=["a bug", "one that typer catches", "an import"],
)
def test_a_crash_is_status_3_with_its_traceback(program, cause):
    command = [sys.executable, "-c", program, "validate", "q.xml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3
    assert all(words in done.stderr for words in ("Traceback", cause, "mcp-qa-eval crashed"))
    assert "a-secret-token" not in done.stderr
