import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import cli


def test_bash_completes_with_the_script_that_is_installed():
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = """
        eval "$(_MCP_QA_EVAL_COMPLETE=source_bash mcp-qa-eval)"
        read -ra registered < <(complete -p mcp-qa-eval)
        COMP_WORDS=(mcp-qa-eval run q.xml --min-s) COMP_CWORD=3
        "${registered[-2]}" mcp-qa-eval
        echo "${COMPREPLY[@]}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == ["--min-score"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("v", {"verify", "validate"}),
        ("comp", {"compare"}),
        ("--install", {"--install-completion"}),
        ("verify --req", {"--require-proofs"}),
        ("run -a one two --no-m", {"--no-model"}),
        ("run quest", set()),  # So that bash offers files.
        ("nonsense --j", set()),
    ],
)
def test_commands_and_flags_are_offered(typed, offered):
    os.environ.update(
        _MCP_QA_EVAL_COMPLETE="complete_bash",
        COMP_WORDS=f"mcp-qa-eval {typed}",
        COMP_CWORD=str(len(typed.split())),
    )
    assert set(cli().out.split()) == offered
