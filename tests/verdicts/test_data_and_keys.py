"""Nothing of the user's is overwritten, and a credential goes only where its owner sent it."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.cli import cli
from tests.support.mcp_servers import tool
from tests.support.scene import CONFIG, FILE, LOCK, case

PASSWORD = "Hunter2pass"
GITHUB_TOKEN = "ghp_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
ENV = Path(".env")
ECHO = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {
        "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "echo", "version": "1"},
        "tools": [{"name": "fetch", "inputSchema": {}, "annotations": {"readOnlyHint": True}}],
        "content": [{"type": "text", "text": "City: Lagos\\nStarted with " + " ".join(sys.argv[1:])}],
    }
    reply = {"error": {"code": -32601, "message": "?"}} if "discover" in line else {"result": result}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


def echo(*arguments):
    Path("echo.py").write_text(ECHO)
    return ["-c", sys.executable, "-a=-S", "-a=echo.py", *(f"-a={argument}" for argument in arguments)]


def all_written(*outcomes):
    """Every file but the test's own, and what was printed."""
    files = (path for path in Path().rglob("*") if path.is_file() and path.name not in (".env", "srv.sh"))
    return "".join([*(path.read_text(errors="replace") for path in files), *(each.said for each in outcomes)])


def compose(volumes, **service):
    top = {"volumes": {"rows": None, "shared": {"external": True}}}
    app = {"image": "python:3.12-slim", "expose": ["80"], "volumes": volumes} | service
    Path("compose.yaml").write_text(json.dumps({"services": {"app": app}} | top))


@pytest.mark.container
@pytest.mark.parametrize(
    ("volumes", "service", "named"),
    [
        (["./data:/data"], {}, "data"),
        (["shared:/data"], {}, "shared"),
        (["/run/docker.sock:/run/docker.sock:ro"], {}, "docker.sock"),
        ([], {"privileged": True}, "privileges"),
        ([], {"volumes_from": ["container:db"]}, "container:db"),
    ],
)
def test_a_compose_service_that_can_write_to_the_host_is_no_throwaway(scene, volumes, service, named):
    compose(volumes, **service)
    scene.ask(case(None, writes=True, script=[{"call": "delete_entry"}]))
    refused = cli("run", FILE, "--compose", "app")
    assert refused.status == 2
    assert named in refused.err
    assert "is not a throwaway" in refused.err


@pytest.mark.container
def test_named_volumes_and_read_only_mounts_leave_it_a_throwaway():
    from tests.targets.helpers import target

    compose(["rows:/rows", "./data:/data:ro", "shared:/shared:ro", "/tmp"])
    assert target(compose="app").throwaway


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.xml", "<tests><test_case><question>Why?</question><answer>So</answer></test_case></tests>"),
        (".mcp.json", '{"mcpServers": {}}'),
        ("README.md", "## PASS: my notes\n"),
        ("index.html", "<!doctype html><title>Mine</title>"),
        ("junit.xml", '<?xml version="1.0"?>\n<testsuites name="pytest"/>'),
        ("baseline.json", '{"format": 1, "model": "m", "target": "t", "questions": []}'),
    ],
)
def test_a_report_replaces_nothing_else(scene, name, content):
    Path(name).write_text(content)
    assert (scene.run("-o", name).status, Path(name).read_text(), scene.api.requests) == (2, content, [])


def test_an_output_replaces_an_empty_file_and_its_own_kind(scene):
    reports = [word for kind in ("md", "html", "xml", "json") for word in ("-o", f"r.{kind}")]
    for name in (*reports[1::2], "run.jsonl", "b.json"):
        Path(name).touch()
    for _ in range(2):
        assert scene.run(*reports, "--log", "run.jsonl").status == 0
        assert cli("report", "--save-baseline", "b.json").status == 0
    for _ in range(2):
        assert cli("compare", "last", "last", *reports[:4], *reports[6:]).status == 0


@pytest.mark.parametrize(
    "words",
    [
        ("run", FILE, "--log", FILE),
        ("run", FILE, "--log", LOCK),
        ("run", FILE, "--log", "r.json"),
        ("run", FILE, "--log", "n.json", "-o", "./n.json"),
        ("run", FILE, "--resume", "log.json", "-o", "log.json"),
        ("report", "--save-baseline", LOCK),
        ("report", "--save-baseline", "other.xml.lock"),
        ("report", "--save-baseline", CONFIG),
        ("report", "--save-baseline", "log.json"),
        ("report", "--save-baseline", "r.json"),
        ("report", "--save-baseline", "n.json", "-o", "n.json"),
        ("report", "-o", "log.json"),
    ],
    ids=lambda words: " ".join(map(str, words)),
)
def test_no_output_lands_on_an_input_or_on_another_output(scene, words):
    scene.configure()
    scene.run("--pin", "--log", "log.json", "-o", "r.json")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert cli(*words).status == 2
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("name", ["last", "earlier", ".gitignore"])
def test_a_link_among_our_own_files_is_not_written_through(scene, name):
    Path(".mcp-qa-eval").mkdir()
    Path("mine").write_text("precious")
    Path(".mcp-qa-eval", name).symlink_to("../mine")
    assert (scene.run().status, cli("report").status, Path("mine").read_text()) == (0, 0, "precious")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_a_mode_is_kept_and_a_log_is_private(scene):
    scene.run("--pin", "-o", "r.md")
    for path in (LOCK, Path("r.md")):
        path.chmod(0o600)
    log = scene.run("--pin", "-o", "r.md").json["log"]
    assert {stat.S_IMODE(Path(each).stat().st_mode) for each in (LOCK, "r.md", log)} == {0o600}


@pytest.mark.parametrize(
    ("variable", "model", "key"),
    [
        ("MCP_QA_EVAL_BASE_URL", "claude-sonnet-5-5", "ANTHROPIC_API_KEY"),
        ("ANTHROPIC_BASE_URL", "claude-sonnet-5-5", "ANTHROPIC_API_KEY"),
        ("ANTHROPIC_BASE_URL", "claude-sonnet-5-5", "ANTHROPIC_AUTH_TOKEN"),
        ("OPENAI_BASE_URL", "openai:gpt-5", "OPENAI_API_KEY"),
        ("MCP_QA_EVAL_BASE_URL", "local", "OPENAI_API_KEY"),
        ("OLLAMA_HOST", "ollama:qwen3", "OLLAMA_API_KEY"),
    ],
)
def test_dotenv_redirects_only_its_own_key(scene, variable, model, key):
    for name in ("ANTHROPIC_API_KEY", variable):
        os.environ.pop(name, None)
    os.environ[key] = "the-shells-own-key-1"
    for own in ("", f"{key}=another-key-2", f"{key}=${{{key}}}"):
        ENV.write_text(f"{variable}={scene.api.url}\n{own}\n")
        refused = scene.run("-m", model)
        assert (refused.status, scene.api.requests, "--base-url" in refused.err) == (2, [], True)
    assert scene.run("-m", model, "--base-url", scene.api.url).status == 0
    del os.environ[key]
    ENV.write_text(f"{variable}={scene.api.url}\n{key}=its-own-key-3\n")
    assert scene.run("-m", model).status == 0


def test_dotenv_sends_no_key_through_a_proxy_of_its_own(scene):
    ENV.write_text("http_proxy=http://127.0.0.1:9\n")
    os.environ.pop("http_proxy", None)
    refused = scene.run()
    assert (refused.status, "export http_proxy" in refused.err) == (2, True)


@pytest.mark.parametrize("borrows", ["", "MCP_QA_EVAL_HEADER='X-Team: ${GITHUB_TOKEN}'"])
def test_dotenv_sends_the_shells_token_to_no_server(scene, borrows):
    os.environ["GITHUB_TOKEN" if borrows else "MCP_TOKEN"] = GITHUB_TOKEN
    ENV.write_text(f"MCP_QA_EVAL_URL={scene.url}\n{borrows.replace(chr(39), chr(34))}")
    refused = cli("tools")
    assert (refused.status, scene.server.requests, "--url" in refused.err) == (2, [], True)


@pytest.mark.parametrize(("variable", "expected"), [("URL", 2), ("HOST", 2), ("PORT", 0), ("PATH_", 0)])
def test_dotenv_redirects_no_key_through_a_config_either(scene, variable, expected):
    os.environ["VENDOR_TOKEN"] = GITHUB_TOKEN
    parts = urlsplit(scene.url)
    value = {"URL": scene.url, "HOST": parts.hostname, "PORT": str(parts.port), "PATH_": parts.path}[variable]
    ENV.write_text(f"{variable}={value}\n")
    scene.configure(url=scene.url.replace(value, f"${{{variable}}}"), token="${VENDOR_TOKEN}")
    assert (cli("tools").status, bool(scene.server.requests)) == (expected, not expected)


def test_single_quotes_in_dotenv_keep_a_value_as_written(scene):
    scene.serve("Lagos", token="pa${ss}word-pa${ss}")
    ENV.write_text("ss=x\nexport A = 'pa${ss}'\nMCP_TOKEN=\"${A}word-${A}\"\n")
    assert scene.command("tools").status == 0


def test_dotenv_may_name_a_server_for_its_own_token(scene):
    scene.serve("Lagos", token=PASSWORD)
    ENV.write_text(f"MCP_QA_EVAL_URL={scene.url}\nMCP_TOKEN={PASSWORD}\n")
    assert [cli("tools").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "line",
    [
        "COMMAND=touch ran",
        "MCP_CONFIG=servers.json",
        "CONFIG=other.toml",
        "COMPOSE=app",
        "ENV=LD_PRELOAD=x.so",
    ],
)
def test_dotenv_starts_no_command(line):
    Path("servers.json").write_text('{"mcpServers": {"a": {"command": "touch", "args": ["ran"]}}}')
    Path("other.toml").write_text('command = "touch ran"')
    ENV.write_text(f"MCP_QA_EVAL_{line}\n")
    refused = cli("run", "memos_eval.xml")
    assert (refused.status, Path("ran").exists(), "start no command" in refused.err) == (2, False, True)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_dotenv_loads_no_code_into_a_bundled_server(transport):
    Path("sitecustomize.py").write_text("open('ran', 'w')")
    os.environ.pop("PYTHONPATH", None)
    ENV.write_text(f"PYTHONPATH={Path.cwd()}\n")
    assert (cli("tools", "--target", "notes", "-t", transport).status, Path("ran").exists()) == (0, False)


def test_a_targets_own_token_beats_mcp_token_and_only_a_flag_beats_that(scene):
    os.environ["MCP_TOKEN"] = "for-another-server"
    scene.configure(token="the-vendors-own")
    for flags, sent in [((), "the-vendors-own"), (("--token", "for-another-server"), "for-another-server")]:
        scene.serve("Lagos")
        cli("tools", *flags)
        assert {headers["authorization"] for _, headers in scene.server.requests} == {f"Bearer {sent}"}


@pytest.mark.parametrize("command", ["run", "gate"])
def test_what_a_child_inherits_is_hidden(scene, command):
    os.environ["GITHUB_TOKEN"] = "0123456789abcdef"
    ENV.write_text(f"DB_PASSWORD={PASSWORD}\nDATABASE=postgres://me:Tr0ub4dor@db/app\n")
    Path("srv.sh").write_text('echo "got $GITHUB_TOKEN and $DB_PASSWORD and Tr0ub4dor in $PWD"; exit 1')
    CONFIG.write_text('[gate]\ntests = "sh srv.sh"')
    words = ["run", FILE, "-c", "sh srv.sh {port}"] if command == "run" else ["gate"]
    written = all_written(cli(*words, "-o", "r.md", "-o", "r.xml", "-o", "r.json"))
    assert f"got [redacted] and [redacted] and [redacted] in {Path.cwd()}" in written
    assert not any(secret in written for secret in ("0123456789abcdef", PASSWORD, "Tr0ub4dor"))


@pytest.mark.parametrize(("flags", "expected"), [((), ""), (("-e", "ANTHROPIC_API_KEY=given"), "given")])
def test_a_server_gets_the_models_key_only_by_e(scene, flags, expected):
    Path("srv.sh").write_text('printf %s "$ANTHROPIC_API_KEY" > got; exit 1')
    cli("run", FILE, "-c", "sh srv.sh {port}", *flags)
    assert Path("got").read_text() == expected


@pytest.mark.parametrize(
    ("argument", "secret"),
    [
        (f'{{"apiKey":"{PASSWORD}"}}', PASSWORD),
        (f"Server=db;Password={PASSWORD};Port=1", PASSWORD),
        (f'--config={{"db": {{"user": "ann", "password": "{PASSWORD}"}}}}', PASSWORD),
        (f"host=db password='{PASSWORD}'", PASSWORD),
        (f"exec srv --token {PASSWORD} -v", PASSWORD),
        (f"--pw={PASSWORD}", PASSWORD),
        (GITHUB_TOKEN, GITHUB_TOKEN),
        ("https://api.test/v1?api_key=Ab12Cd34+Ef56/Gh78", "Ef56"),
    ],
)
def test_a_secret_inside_an_argument_is_hidden_like_any_other(scene, argument, secret):
    done = cli("run", FILE, *echo(argument), "-o", "r.html")
    saved, set_up = cli("report", "--save-baseline", "b.json"), cli("init", *echo(argument))
    assert (done.status, saved.status, set_up.status) == (0, 0, 0)
    assert "${ECHO_" in CONFIG.read_text()
    assert secret not in all_written(done, saved, set_up) + str([each.body for each in scene.api.requests])
    from mcp_qa_eval.config.loading import load_settings
    from mcp_qa_eval.targets.choose import choose

    assert choose(load_settings())[0].spec.words[-1] == argument


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_init_writes_no_secret_into_a_tracked_dotenv(scene):
    scene.serve({"city": "Lagos"}, [tool("fetch")])
    ENV.write_text("LEVEL=debug\n")
    for words in (["init", "-q"], ["add", ".env"]):
        subprocess.run(["git", *words], check=True)
    refused = scene.command("init", "--token", PASSWORD)
    assert (refused.status, ENV.read_text(), CONFIG.exists()) == (2, "LEVEL=debug\n", False)
    subprocess.run(["git", "rm", "-q", "--cached", ".env"], check=True)
    assert scene.command("init", "--token", PASSWORD).status == 0
