import json
import tomllib
from pathlib import Path

import pytest

from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.targets.choose import choose
from mcp_qa_eval.targets.table import is_unnamed, render_table


def meaning(settings):
    spec = choose(settings)[0].spec
    return spec.but(command=(*(spec.command or ()), *spec.args), args=()).model_dump()


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        ({"url": "http://h.test/mcp", "token": "s3c", "header": 'X-Team: "a"'}, {"MY_SERVER_TOKEN": "s3c"}),
        ({"url": "http://h.test/mcp?k=s3c"}, {"MY_SERVER_URL": "http://h.test/mcp?k=s3c"}),
        ({"url": "http://h.test", "header": "X-Api-Key: s3c"}, {"MY_SERVER_X_API_KEY": "s3c"}),
        (
            {"url": "http://h.test", "client_id": "a", "client_secret": "s3c"},
            {"MY_SERVER_CLIENT_SECRET": "s3c"},
        ),
        ({"command": "srv --api-key=s3c '${é}' 'C:\\x'", "env": "A.B=1"}, {"MY_SERVER_API_KEY": "s3c"}),
        ({"command": "srv", "env": "DB=pg://u:s3c@db"}, {"MY_SERVER_DB": "pg://u:s3c@db"}),
        ({"image": "a:1", "port": 80, "args": ["--token", "s3c"]}, {"MY_SERVER_TOKEN": "s3c"}),
    ],
)
def test_a_table_means_what_the_options_meant_and_holds_no_secret(monkeypatch, options, variables):
    settings = Settings(**options)
    expected, (text, unset) = meaning(settings), render_table(settings, "my server")
    assert unset == variables
    assert "s3c" not in text
    assert f".env: {', '.join(variables)}\n" in text
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert meaning(Settings(target="my server", **tomllib.loads(text))) == expected


def test_an_editors_server_keeps_its_folder():
    Path("app").mkdir()
    Path("app/.mcp.json").write_text(json.dumps({"mcpServers": {"a": {"command": "node", "args": ["a.js"]}}}))
    text, _ = render_table(Settings(mcp_config="app/.mcp.json"), "a")
    assert text == '[targets.a]\ncommand = ["node", "a.js"]\ntransport = "stdio"\ncwd = "app"\n'


def test_a_target_with_a_name_needs_no_table():
    assert not is_unnamed(Settings(target="demo"))
    assert not is_unnamed(Settings(targets={"mine": {"image": "a"}}))


def test_a_path_in_this_folder_is_written_so_that_it_can_move():
    here = Path.cwd()
    settings = Settings(command="node", args=[f"{here}/a.js", f"--root={here}", f"{here}-old"])
    text, _ = render_table(settings, "a")
    assert f'"${{workspaceFolder}}/a.js", "--root=${{workspaceFolder}}", "{here}-old"]' in text
    assert meaning(Settings(target="a", **tomllib.loads(text))) == meaning(settings)
