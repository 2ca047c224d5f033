import json
from pathlib import Path

import pytest
import yaml

from mcp_qa_eval.client.overlay import Described, load_descriptions
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.tools import Tool
from tests.client.calling import Canned

SAMPLE = Path(__file__).parent / "samples" / "descriptions.yaml"
TOML = """
get = "Fetch one memo."
[search]
description = "Find memos, café included."
arguments = { query = "Words to look for.", "filter.tag" = "One tag, without its hash sign." }
"""


def toolbox():
    schema = {
        "properties": {"query": {"type": "string"}, "filter": {"anyOf": [{"$ref": "#/$defs/Filter"}]}},
        "$defs": {"Filter": {"properties": {"tag": {}, "not": {"$ref": "#/$defs/Filter"}}}},
    }
    return Canned(Tool(name="search", input_schema=schema), Tool(name="get", input_schema={}))


def test_the_wording_is_laid_over_a_copy():
    inner = toolbox()
    search, get = Described(inner, load_descriptions(SAMPLE)).server.tools
    assert (search.description, get.description) == ("Find memos, café included.", "Fetch one memo.")
    assert search.input_schema["properties"]["query"] == {
        "type": "string",
        "description": "Words to look for.",
    }
    assert search.input_schema["$defs"]["Filter"]["properties"]["tag"]["description"].startswith("One tag")
    assert inner.server == toolbox().server


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_every_format_reads_the_same(encoding):
    text = SAMPLE.read_text("utf-8")
    for name, content in {"d.yml": text, "d.JSON": json.dumps(yaml.safe_load(text)), "d.toml": TOML}.items():
        Path(name).write_text(content, encoding, newline="\r\n")
        assert load_descriptions(Path(name)) == load_descriptions(SAMPLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("serch: x", "Did you mean search?"),
        ("search: {arguments: {qery: x}}", "Did you mean query?"),
        ("search: {descripton: x}", "Did you mean description?"),
        ("search: {description: 5}", "must be text"),
        ("search: {arguments: [query]}", "must map"),
        ("search:", "must be text"),
        ("format: 2\ntools: {get: x}", "Upgrade"),
        ("format: '2'\ntools: {get: x}", "Upgrade"),
        ("tools: {get: x}\nsearch: x", "search beside `tools`"),
        ("search: [", "Fix its syntax"),
        ("", "describes no tool"),
    ],
)
def test_a_mistake_is_named(content, message):
    Path("d.yaml").write_text(content)
    with pytest.raises(SetupError) as caught:
        Described(toolbox(), load_descriptions(Path("d.yaml")))
    assert message in str(caught.value)
