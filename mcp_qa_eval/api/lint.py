"""Lints a server or a folder of skills."""

import os
from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.api.spot_checks import one_target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.settings import Settings
from mcp_qa_eval.lint import LintReport, check_server, check_skills, read_options


async def lint_server(settings: Settings, files: Sequence[QuestionFile] = ()) -> LintReport:
    """`files` may name the target, if the settings do not. An outage is in the report, not raised."""
    options = read_options(settings.lint)
    return await check_server(one_target(settings, files), options, timeout=settings.tool_timeout)


def lint_skills(folder: Path, settings: Settings) -> LintReport:
    if not os.path.exists(folder):  # noqa: PTH110  (`Path.exists` raises for a name that is too long)
        raise SetupError(f"There is no folder {folder}. To lint a server, give --target, --url or --command.")
    return check_skills(folder, read_options(settings.lint))
