"""A real token leaks in no spelling, and a secret that is an ordinary word corrupts nothing."""

import base64
import html
import json
import os
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from tests.support.cli import cli
from tests.support.mcp_servers import tool
from tests.support.model_api import call
from tests.support.scene import FILE, case, statuses

TOKEN = "Ab12Cd34/Ef56+Gh78&x="
SPELLINGS = [
    TOKEN.replace("/", r"\/"),
    TOKEN.replace("/", r"\\\/"),
    TOKEN.replace("/", r"\u002f").replace("&", r"\u0026"),
    TOKEN.replace("A", r"\u0041"),
    TOKEN.replace("/", "%2f"),
    TOKEN.replace("+", " "),
    quote(quote_plus(TOKEN)),
    "".join(f"%{byte:02X}" for byte in TOKEN.encode()),
    html.escape(TOKEN).replace("/", "&#x2F;"),
    TOKEN.encode().hex(),
    *(base64.b64encode(f"{user}:{TOKEN}!".encode()).decode() for user in ("a", "an", "ann")),
]


def shown(scene):
    return scene.api.turns[-1].results[0].text


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_token_is_hidden_in_every_spelling(scene, spelling):
    scene.serve(f"Lagos, for {spelling}")
    log = Path(scene.run("--token", TOKEN).json["log"]).read_text()
    assert "[redacted]" in shown(scene)
    assert len(shown(scene)) < len("Lagos, for [redacted]") + 12
    assert json.dumps(spelling)[1:-1] not in log


@pytest.mark.parametrize("word", ["header", "trial", "answer", "finished", "input_schema"])
def test_a_secret_that_is_one_of_the_logs_own_words_leaves_it_whole(scene, word):
    assert (scene.run("--token", word).status, cli("report").status) == (0, 0)


def test_a_variable_about_a_secret_is_none(scene):
    done = cli(
        "run",
        "notes_eval.yaml",
        "--no-model",
        "--only",
        "plain-lookup",
        "-e",
        "AUTH_MODE=header",
        "MAX_TOKENS=100000",
        "USE_TOKEN=true",
    )
    assert (done.status, "ordinary word" in done.err) == (0, False)


@pytest.mark.parametrize("name", ["JIRA_PROJECT_KEY", "PARTITION_KEY", "AUTH0_DOMAIN", "JIRA_AUTH_EMAIL"])
def test_an_ordinary_variable_hides_no_answer(scene, name):
    os.environ[name] = "shop-eu-2"
    scene.serve("shop-eu-2")
    scene.ask(case("shop-eu-2"))
    assert statuses(scene.run()) == ["pass"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PW", "{}"),
        ("DSN", "me:{}@tcp(db:3306)/app"),
        ("DATABASE_URL", "postgres://me:{}#/1@db/app"),
        ("SLACK_WEBHOOK_URL", "https://hooks.test/services/T0/B0/{}"),
    ],
)
def test_a_secret_is_found_in_an_odd_place(scene, name, value):
    secret = "Tr0ub4dorTr0ub4dorTr0ub4dor"
    os.environ[name] = value.format(secret)
    scene.serve(f"Lagos, by {os.environ[name]}")
    assert (scene.run().status, secret in shown(scene)) == (0, False)


@pytest.mark.parametrize(("login", "named"), [("me:Tr0ub4dor", "me:[redacted]"), ("1000:1000", "1000:1000")])
def test_a_password_after_a_user_is_left_out_of_the_record_of_a_command(login, named):
    done = cli("run", "notes_script.yaml", "-c", f"false --user {login}", "--allow-writes", "--json")
    assert done.json["target"] == f"false --user {named}"


def test_a_tools_name_is_unchanged_and_the_warning_comes_once(scene):
    scene.server.reset([tool("server_status")], {"server_status": "The server is in Lagos"})
    scene.policy = lambda turn: "<response>Lagos</response>" if turn.results else call("server_status")
    done = scene.run("--token", "server", "-H", "X-Api-Key: status")
    assert (done.status, done.json["tools"][0]["name"]) == (0, "server_status")
    assert (shown(scene), done.err.count("ordinary word")) == ("The server is in Lagos", 1)


def test_a_password_may_be_the_answer(scene):
    scene.serve({"user": "postgres"})
    scene.ask(case("postgres", derive="found.user"))
    assert scene.run("--token", "postgres").status == 0
    scene.ask(case("admin", derive="found.user"))
    assert scene.verify("--token", "postgres", "--update", "-y").status == 0
    assert json.loads(FILE.read_text())["cases"][0]["answer"] == "postgres"


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Bearer demo", "Bearer [redacted]"),
        ("password=demo&user=demo", "password=[redacted]&user=demo"),
        ("postgres://me:demo@host/demo", "postgres://me:[redacted]@host/demo"),
        ('{"user": "demo", "token": "demo"}', '{"user": "demo", "token": "[redacted]"}'),
        ("srv --password demo", "srv --password [redacted]"),
        ("X-Team-Key: BILLING", "X-Team-Key: [redacted]"),
        ('{"key": "BILLING", "team": "BILLING"}', None),
        ("A demo of demo@example.com, by users/demo. Token: demos", None),
    ],
)
def test_a_word_is_hidden_only_where_it_stands_as_a_credential(scene, said, expected):
    scene.serve(said)
    scene.run("--token", "demo", "-H", "X-Team-Key: BILLING")
    assert shown(scene) == (expected or said)


def test_a_word_is_left_out_of_the_record_of_a_command():
    done = cli(
        "run",
        "notes_script.yaml",
        "-c",
        "false -p postgres --token demo",
        "-e",
        "PASSWORD=postgres",
        "--allow-writes",
        "--json",
    )
    assert done.json["target"] == "false -p [redacted] --token [redacted]"


@pytest.mark.parametrize("value", [TOKEN, f"key {TOKEN}", "ghp_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"])
def test_update_writes_neither_a_secret_nor_our_mark(scene, value):
    scene.serve(value)
    scene.ask(case(derive="found"))
    before = FILE.read_bytes()
    assert (scene.verify("--token", TOKEN, "--update", "-y").status, FILE.read_bytes()) == (1, before)


def test_an_answer_that_is_a_real_token_is_neither_wrong_nor_stale(scene):
    scene.serve(lambda id: TOKEN if id == "1" else "Lagos")
    scene.ask(case(TOKEN, derive="found"), case(id="2"))
    done = scene.run("--token", TOKEN)
    assert (statuses(done), "the secret in --token" in done.said) == (["unscorable", "pass"], True)
    assert statuses(scene.verify("--token", TOKEN)) == ["error", "unproven"]
