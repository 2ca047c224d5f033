"""Lints a server or a folder of skills."""

from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.api.spot_checks import one_target
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.settings import Settings
from mcp_qa_eval.lint import LintReport, check_server, check_skills, read_options


async def lint_server(settings: Settings, files: Sequence[QuestionFile] = ()) -> LintReport:
    """`files` may name the target, if the settings do not. An outage is in the report, not raised."""
    options = read_options(settings.lint)
    return await check_server(one_target(settings, files), options, timeout=settings.tool_timeout)


def lint_skills(folder: Path, settings: Settings) -> LintReport:
    return check_skills(folder, read_options(settings.lint))
