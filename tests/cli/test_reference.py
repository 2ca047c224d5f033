from pathlib import Path

from typer.main import get_group

from mcp_qa_eval.cli.app import build_app
from mcp_qa_eval.cli.reference import reference


def test_the_page_is_current():
    page = Path(__file__).parents[2] / "docs/cli.md"
    assert page.read_text(encoding="utf-8") == reference(), "docs/cli.md is stale. Run: make docs"


def test_it_names_every_command_and_option():
    page = reference()
    words = set(page.replace("`", " ").replace(",", " ").split())
    for name, command in get_group(build_app()).commands.items():
        assert f"\n## {name}\n" in page
        options = {flag for each in command.params if not each.hidden for flag in each.opts if flag[0] == "-"}
        assert options <= words
