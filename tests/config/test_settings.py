from pathlib import Path

import pytest

from mcp_qa_eval.cli.options import FLAGS
from mcp_qa_eval.config.loading import load_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.targets.choose import choose_targets

SAMPLE = Path(__file__).parent / "samples" / "format-1.toml"


def test_a_config_of_format_1_opens_whole():
    settings = load_settings(config=SAMPLE)
    assert (settings.model, settings.repeat, settings.min_score) == (("claude-haiku-5-5",), 3, 0.9)
    assert (settings.allow_tool, settings.prices["my-model"].output) == (("search_*",), 1.5)
    assert settings.system_prompt == SAMPLE.parent / "prompts" / "terse.txt"
    assert [target.name for target in choose_targets(settings)] == ["staging"]


def test_flag_beats_environment_beats_dotenv_beats_config(monkeypatch):
    Path("mcp-qa-eval.toml").write_text("repeat = 4\nmax_steps = 4\nconcurrency = 4\nmax_tokens = 4")
    Path(".env").write_text("MCP_QA_EVAL_REPEAT=3\nMCP_QA_EVAL_MAX_STEPS=3\nMCP_QA_EVAL_CONCURRENCY=3")
    monkeypatch.setenv("MCP_QA_EVAL_REPEAT", "2")
    monkeypatch.setenv("MCP_QA_EVAL_MAX_STEPS", "2")
    settings = load_settings(repeat="1")
    assert (settings.repeat, settings.max_steps, settings.concurrency, settings.max_tokens) == (1, 2, 3, 4)


def test_a_target_or_model_flag_replaces_the_configs_choice():
    Path("mcp-qa-eval.toml").write_text('target = "demo"\nno_model = true')
    settings = load_settings(url=["http://127.0.0.1:1/mcp"], model=["claude-x"])
    assert (settings.target, settings.no_model) == ((), False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(encoding):
    Path("mcp-qa-eval.toml").write_bytes("# café\r\nrepeat = 2\r\n".encode(encoding))
    Path(".env").write_bytes("MCP_TOKEN=abc\r\nANTHROPIC_API_KEY=\r\n".encode(encoding))
    settings = load_settings()
    assert (settings.repeat, settings.token) == (2, "abc")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("repaet = 2", "repaet.*Did you mean repeat"),
        ("repeat = 'many'", "mcp-qa-eval.toml, repeat"),
        ("min_score = 90", "0.9 or 90%"),
        ("repeat = ", "not valid TOML.*"),
        ("format = 2", "Upgrade"),
        ("format = 'json'", "Write format = 1"),
        ("[target.a]\nimage = 'a'", r"\[targets\.NAME\]"),
        ("targets.a = 'x'", "targets.a: it should be a table"),
        ("# Mine\nrepeat =\xa02", "line 2.*no-break space"),
        ("model = “x”", "straight quotes"),
        ("model = claude", "Put text in quotes"),
        (r'command = "C:\Users\me"', "single quotes"),
        ('token = "${NOT_SET}"', "token: .* Set NOT_SET"),
        ("[prices.m]\ninput = 1", r"prices\.m\.output"),
    ],
)
def test_a_mistake_in_the_config_names_its_place(config, message):
    Path("mcp-qa-eval.toml").write_text(config, encoding="utf-8")
    with pytest.raises(SetupError, match=message):
        load_settings()


@pytest.mark.parametrize(
    ("written", "share"), [("0.9", 0.9), ("90%", 0.9), ("7 %", 0.07), ("1", 1), ("0", 0)]
)
def test_shares(written, share):
    assert load_settings(min_score=written).min_score == share


def test_every_setting_has_a_flag_or_is_a_table():
    flags = {name for panel in FLAGS.values() for name in panel}
    assert set(Settings.model_fields) ^ flags == {"targets", "prices", "lint", "gate"}


def test_variables_are_filled_in_outside_the_tables_too(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cret")
    Path("mcp-qa-eval.toml").write_text('format = "1"\ntoken = "${SHOP_TOKEN}"\nurl = "${NOT_SET}"')
    settings = load_settings(target="demo")
    assert (settings.token, settings.url) == ("s3cret", ())


def test_a_replaced_command_takes_its_arguments_with_it():
    Path("mcp-qa-eval.toml").write_text('command = "python"\nargs = ["server.py"]')
    assert load_settings().args == ("server.py",)
    assert load_settings(url="http://127.0.0.1:1/mcp").args == ()


def test_what_has_no_effect_in_dotenv_is_named(caplog):
    Path(".env").write_text("A_KEY: s3cret\n\nsk-s3cret\nMCP_QA_EVAL_MIN_SCOR=1\nMCP_QA_EVAL_REPEAT=2")
    assert load_settings().repeat == 2
    assert caplog.messages == [
        ".env:1 was skipped. Write NAME=value, and close any quote.",
        ".env:3 was skipped. Write NAME=value, and close any quote.",
        "The variable MCP_QA_EVAL_MIN_SCOR is no setting, and has no effect."
        " Did you mean MCP_QA_EVAL_MIN_SCORE?",
    ]
