"""One committed baseline, and changes to a copy of the public server-memory."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.model_api import call

pytestmark = pytest.mark.node

HOMES = {"Ada": "Brno", "Bo": "Cork", "Cy": "Graz", "Di": "Lund", "Ed": "Metz"}
CONFIG = """
baseline = "baseline.json"

[targets.memory]
command = "node server.mjs"
env = { MEMORY_FILE_PATH = "${workspaceFolder}/graph.jsonl" }
throwaway = true

[gate]
verify = "q.yaml"
model = "q.yaml"
"""
SEARCH = "The search query to match against entity names, types, and observation content"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    package = "@modelcontextprotocol/server-memory@2026.8.31"
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", folder, package], check=True)
    return folder / "node_modules"


class Model:
    """Searches as the description says, and reads everything if that finds nothing."""

    def __init__(self):
        self.wrong = set()

    def __call__(self, turn):
        city = turn.prompt.split()[-1].rstrip("?")
        if not turn.results:
            by_prefix = "name:" in turn.tools["search_nodes"].schema["properties"]["query"]["description"]
            return call("search_nodes", query="name:" * by_prefix + city)
        people = [each["from"] for each in turn.results[-1].data["relations"] if each["to"] == city]
        if not people:
            return call("read_graph")
        return f"<response>{'Nobody' if city in self.wrong else people[0]}</response>"


@pytest.fixture
def model(packages, play):
    Path("node_modules").symlink_to(packages)
    shutil.copy(packages / "@modelcontextprotocol/server-memory/dist/index.js", "server.mjs")
    Path("mcp-qa-eval.toml").write_text(CONFIG)
    records, cases = [], []
    for person, city in HOMES.items():
        records += [
            {"type": "entity", "name": n, "entityType": "x", "observations": []} for n in (person, city)
        ]
        records.append({"type": "relation", "from": person, "to": city, "relationType": "lives in"})
        search = {"call": "search_nodes", "as": "found", "arguments": {"query": city}}
        proof = [search, {"derive": "found.relations[0].from"}]
        cases.append({"id": city, "question": f"Who lives in {city}?", "answer": person, "proof": proof})
    Path("graph.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("q.yaml").write_text(json.dumps({"target": "memory", "cases": cases}))
    model = Model()
    model.api = play(model)
    return model


def save_baseline():
    """As in CI, the gate then has the committed file and no earlier run."""
    cli("tools", "--target", "memory", "--save-baseline", "baseline.json")
    cli("run", "q.yaml")
    assert cli("report", "--save-baseline", "baseline.json").status in (0, 1)
    shutil.rmtree(".mcp-qa-eval")


def change(old, new):
    source = Path("server.mjs").read_text()
    assert source.count(old) == 1
    Path("server.mjs").write_text(source.replace(old, new))


def test_a_false_description_that_the_model_works_around(model):
    save_baseline()
    change(SEARCH, "A query such as name:Ada")
    gated = cli("gate")
    assert gated.status == 1
    assert "5 of 5, 100%" in gated.said
    assert "A right answer takes 100% more calls" in gated.said
    assert "`search_nodes` found nothing 5 times in 5; the model then used `read_graph`." in gated.said
    assert f"{SEARCH} → A query such as name:Ada" in gated.said


def test_a_renamed_tool_fails_with_no_model_until_it_is_accepted(model):
    save_baseline()
    change('registerTool("open_nodes"', 'registerTool("get_entities"')
    gated = cli("gate", "--no-model")
    assert gated.status == 1
    assert "open_nodes: The tool is gone. It seems to be renamed to get_entities." in gated.said
    cli("tools", "--target", "memory", "--save-baseline", "baseline.json")
    assert cli("gate", "--no-model").status == 0


def test_a_search_that_loses_data_costs_nothing_to_find(model):
    save_baseline()
    asked = len(model.api.requests)
    source = Path("server.mjs").read_text()
    Path("server.mjs").write_text(
        source.replace("has(r.from) || filteredEntity", "has(r.from) & filteredEntity")
    )
    gated = cli("gate")
    assert (gated.status, len(model.api.requests)) == (1, asked)
    assert 'Brno: broken: search_nodes {"query": "Brno"} gave 1 relation, now 0.' in gated.said
    assert "Either the server or the proof changed." in gated.said


def test_two_gains_do_not_hide_a_loss(model):
    model.wrong = {"Cork", "Graz"}
    save_baseline()
    model.wrong = {"Lund"}
    gated = cli("gate")
    assert gated.status == 1
    assert "the baseline scored 60% and this run 80%: a confirmed loss of 20 points" in gated.said
    assert "Lost: Question Lund passed 1/1, and now 0/4" in gated.said


def test_an_added_tool_and_a_reworded_description_pass(model):
    save_baseline()
    change("Search for nodes in the knowledge graph based on a query", "Find entities by a word.")
    added = 'server.registerTool("ping", {description: "Answers."}, async () => ({content: []}));\n'
    change("// Register open_nodes tool", added)
    gated = cli("gate")
    assert gated.status == 0
    assert re.search(r"search_nodes, description: Search for .* → Find entities by a word\.", gated.said)
    assert "ping (added)" in gated.said
