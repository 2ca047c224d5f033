"""Lints a server or a folder of skills."""

from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.lint.report import LintReport
from mcp_qa_eval.lint.rules import read_options
from mcp_qa_eval.lint.server import check_server
from mcp_qa_eval.lint.skills import check_skills


async def lint_server(settings: Settings, files: Sequence[QuestionFile] = ()) -> LintReport:
    """`files` may name the target, if the settings do not. An outage is in the report, not raised."""
    options = read_options(settings.lint)
    return await check_server(one_target(settings, files), options, timeout=settings.tool_timeout)


def lint_skills(folder: Path, settings: Settings) -> LintReport:
    if not folder.exists():
        raise SetupError(f"There is no folder {folder}. To lint a server, give --target, --url or --command.")
    return check_skills(folder, read_options(settings.lint))
