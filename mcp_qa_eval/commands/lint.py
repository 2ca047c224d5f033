"""Lints a server or a folder of skills."""

from pathlib import Path

from mcp_qa_eval.commands.gating import saved_contract
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.lint.rules import read_options
from mcp_qa_eval.lint.server import check_server
from mcp_qa_eval.lint.skills import check_skills
from mcp_qa_eval.results.findings import LintResult


async def lint_server(settings: Settings) -> LintResult:
    """An outage is in the result, not raised."""
    options, baseline = read_options(settings.lint), saved_contract(settings)
    return await check_server(one_target(settings), options, timeout=settings.tool_timeout, baseline=baseline)


def lint_skills(folder: Path, settings: Settings) -> LintResult:
    if not folder.exists():
        raise SetupError(f"There is no folder {folder}. To lint a server, give --target, --url or --command.")
    return check_skills(folder, read_options(settings.lint))
