from pathlib import Path

import pytest

from mcp_qa_eval.suite.reader import read_file
from tests.suite.files import evaluation, only_error, pair, read, saved, texts


@pytest.mark.parametrize(
    "declaration",
    [
        '<!ENTITY x SYSTEM "other.txt">',
        '<!ENTITY x PUBLIC "p" "other.txt">',
        '<!ENTITY % x SYSTEM "other.txt"> %x;',
        '<!ENTITY x "<qa_pair/>">',
    ],
)
def test_an_entity_is_plain_text_or_refused(declaration):
    saved("private", "other.txt")
    file = read(f"<!DOCTYPE e [{declaration}]>" + evaluation(pair("&x;")))
    assert "external or holds markup" in only_error(file).message
    assert not file.questions


def test_an_external_dtd_is_not_read():
    saved('<!ENTITY x "private">', "other.dtd")
    assert texts(read('<!DOCTYPE e SYSTEM "other.dtd">' + evaluation(pair("&x;")))) == [("&x;", "A")]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9))
OVER_A_LIMIT = {
    "entities": (f'<!DOCTYPE e [<!ENTITY e0 "ha">{LAUGHS}]>' + evaluation(pair("&e9;")), "entity expansion"),
    "wide entity": (
        f'<!DOCTYPE e [<!ENTITY e "{"x" * 50_000}">]>' + evaluation(pair("&e;" * 9999)),
        "expansion",
    ),
    "entity loop": ('<!DOCTYPE e [<!ENTITY e "&e;">]>' + evaluation(pair("&e;")), "entity expansion"),
    "xml depth": ("<a>" * 10_000, "64 levels"),
    "json depth": (
        evaluation(pair(more=f'<script><call tool="t">{"[" * 9999}</call></script>')),
        "64 levels",
    ),
    "xml questions": ("<e>" + "<question/>" * 100_001, "100,000 questions"),
    "yaml depth": ("[" * 10_000, "64 levels"),
    "alias depth": ("- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(99)), "64 levels"),
    "aliases": (ALIASES, "Aliases expand"),
    "yaml questions": ("cases:\n" + "- x\n" * 100_001, "100,000 questions"),
}


@pytest.mark.parametrize("limit", OVER_A_LIMIT)
def test_a_file_over_a_limit_is_refused(limit):
    text, says = OVER_A_LIMIT[limit]
    assert says in only_error(read(text)).message


def test_an_oversized_file_is_refused():
    with Path("big.xml").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    assert "64 MB" in only_error(read_file(Path("big.xml"))).message


def test_a_binary_file_is_refused():
    assert "not text" in only_error(read(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d")).message


def test_a_file_may_name_a_target():
    assert read(f'<evaluation target="my-server" format="1">{pair()}</evaluation>').target == "my-server"


@pytest.mark.parametrize(
    "setting",
    ['target="http://u:hunter2@h"', 'target="sh -c x"', 'target="a/b:1"', 'command="sh"', 'token="hunter2"'],
)
def test_a_file_never_describes_a_target(setting):
    file = read(f"<evaluation {setting}>{pair()}</evaluation>")
    assert file.target is None
    assert "mcp-qa-eval.toml" in only_error(file).message
    assert "hunter2" not in only_error(file).message


def test_a_newer_format_is_refused():
    file = read("format: 2\ncases: [{question: Q, answer: A}]")
    assert "Upgrade" in only_error(file).message
    assert not file.questions


def test_json_may_nest_as_deep_as_the_limit_and_no_deeper():
    def with_arguments(levels):
        arguments = '{"a":' * (levels - 1) + "1" + "}" * (levels - 1)
        proof = f'<proof><call tool="t" as="x">{arguments}</call><derive>x</derive></proof>'
        return read(evaluation(pair(more=proof)))

    assert texts(with_arguments(64)) == [("Q?", "A")]
    assert "64 levels" in only_error(with_arguments(65)).message
