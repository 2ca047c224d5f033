import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from mcp_qa_eval.expressions.interpreter import evaluate

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.packages
@pytest.mark.parametrize(
    "platform", ["x86_64-unknown-linux-musl", "aarch64-pc-windows-msvc", "x86_64-apple-darwin"]
)
def test_the_pinned_versions_have_wheels(platform):
    flags = "--all-extras --constraint requirements-dev.txt --only-binary :all: --python-version 3.12"
    command = [find_uv_bin(), *f"pip compile pyproject.toml {flags} --python-platform {platform}".split()]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("name", "version"), [("httpx", "1.0.dev6"), ("jmespath", "1.0.0"), ("cryptography", "49")]
)
def test_a_release_that_breaks_us_is_excluded(name, version):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    [bounds] = [each.specifier for each in map(Requirement, project["dependencies"]) if each.name == name]
    assert not bounds.contains(version, prereleases=True)


def test_more_expressions_than_jmespath_caches():
    assert [evaluate(f"`{number}`", {}) for number in range(600)] == list(range(600))
