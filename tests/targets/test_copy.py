import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from mcp_qa_eval.core.errors import SetupError
from tests.targets.helpers import PYTHON, SERVE, configured, endpoint, get, target

pytestmark = pytest.mark.anyio

COPY = {"COPY": "{scratch}/data"}


@pytest.fixture(autouse=True)
def data():
    for name in ("data/a.db", "old/data/a.db", "data.bak", "my data", "data,2"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("real")
    Path("link.db").symlink_to("data/a.db")


def copying(**table):
    return configured(**{"command": PYTHON, "args": ["data"], "copy": "data", "vars": COPY} | table)


async def test_each_start_has_a_fresh_copy_and_the_target_stays_the_same():
    served = target(command=SERVE[0], args=[*SERVE[1:], "data/a.db"], copy="data/a.db")
    before = served.name, served.address
    async with served.start() as one:
        first = Path(get(one.url)["argv"][0])
        first.write_text("changed")
        async with served.start() as two:
            assert Path(get(two.url)["argv"][0]).read_text() == "real"
    assert (first.name, first.exists(), Path("data/a.db").read_text()) == ("a.db", False, "real")
    assert (served.throwaway, served.name, served.address) == (True, *before)


@pytest.mark.parametrize(
    ("written", "given"),
    [
        ("data", "COPY"),
        ("./data/", "COPY/"),
        ("HERE/data", "COPY"),
        ("~/data", "COPY"),
        ("old/../data", "COPY"),
        ("--db=data/a.db", "--db=COPY/a.db"),
        ("data/new.db", "COPY/new.db"),
        ("link.db", "COPY/a.db"),
        ("sqlite:///data/a.db?mode=rw", "sqlite:///COPY/a.db?mode=rw"),
        ("sqlite+aiosqlite:///HERE/data/a.db", "sqlite+aiosqlite:///COPY/a.db"),
        ("sqlite://HERE/data/a.db", "sqlite://COPY/a.db"),
        ("sqlite://data/a.db", "sqlite://COPY/a.db"),
        ("file://HERE/data", "file://COPY"),
        ("file:data/a.db", "file:COPY/a.db"),
        ("old:data,data", "old:COPY,COPY"),
        ('{"root": "data"}', '{"root": "COPY"}'),
        ("Data Source=data/a.db;Mode=rw", "Data Source=COPY/a.db;Mode=rw"),
        ("serve --root data -v", "serve --root COPY -v"),
    ],
)
async def test_the_copy_takes_the_place_of_the_path(written, given, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    written = written.replace("HERE", str(Path.cwd()))
    async with copying(args=[written], env={"DB": written}).start() as lent:
        assert lent.args[-1] == lent.env["DB"] == given.replace("COPY", lent.variables["COPY"])


async def test_other_words_and_paths_stay():
    others = ("database", "metadata", "--data", "data.bak", "old/data", "/data", "my data", "test data")
    others += ("data,2", "data/../old", "http://data/a.db", "postgresql:///data", ".", "")
    async with copying(args=["data", *others]).start() as lent:
        assert lent.args[3:] == others


async def test_variables_seeding_and_the_first_call_get_the_copy():
    table = {
        "vars": {"ROOT": "./data", "FILE": "data/a.db", "WORD": "data set"},
        "seed": "sh -c 'echo seeded > data/a.db'",
        "first_call": {"tool": "open", "arguments": {"path": "{{ROOT}}"}},
    }
    async with copying(**table).start() as lent:
        root = lent.args[-1]
        assert lent.variables == {"ROOT": root, "FILE": f"{root}/a.db", "WORD": "data set"}
        assert lent.first_call.arguments == {"path": root}
        assert (Path(root, "a.db").read_text(), Path("data/a.db").read_text()) == ("seeded\n", "real")


@pytest.mark.parametrize("cwd", ["data", "{scratch}/data"])
async def test_a_server_may_run_in_the_copy(cwd):
    async with copying(args=["a.db"], cwd=cwd).start() as lent:
        assert (lent.cwd, lent.args[-1]) == (Path(lent.variables["COPY"]), "a.db")


async def test_scratch_works_in_cwd_and_vars_with_no_copy():
    async with configured(command=PYTHON, cwd="{scratch}/work", vars={"OUT": "{scratch}"}).start() as lent:
        assert list(Path(lent.variables["OUT"]).iterdir()) == [lent.cwd]


async def test_a_copy_of_the_current_folder_is_where_everything_runs(monkeypatch):
    monkeypatch.chdir("old")
    Path("tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("tmp").absolute()))
    Path("python").symlink_to(PYTHON[0])
    table = {"command": ["./python", "-m", "data", ".", "../data.bak"], "args": [], "copy": "."}
    async with copying(**table, seed="touch seeded", vars={"ROOT": ".", "WORD": "data"}).start() as lent:
        assert (lent.cwd.name, lent.variables) == ("old", {"ROOT": str(lent.cwd), "WORD": "data"})
        assert (lent.command, lent.args[:3]) == (str(Path("python").absolute()), ("-m", "data", "."))
        assert (lent.cwd / lent.args[3]).read_text() == "real"
        assert ((lent.cwd / "seeded").exists(), Path("seeded").exists()) == (True, False)
        assert not list((lent.cwd / "tmp").iterdir())


async def test_no_link_leads_out_of_the_copy():
    links = {"own": "data/a.db", "file": "data.bak", "folder": "old", "dangling": "missing"}
    for name, path in links.items():
        Path("data", name).symlink_to(Path(path).absolute())
    Path("old/back").symlink_to("../data")
    os.mkfifo("data/pipe")
    async with copying().start() as lent:
        copy = Path(lent.args[-1])
        assert (copy / "folder/data/a.db").read_text() == (copy / "file").read_text() == "real"
        for name in ("own", "file", "folder/data/a.db", "folder/back/a.db", "dangling"):
            (copy / name).write_text("changed")
        assert (copy / "a.db").read_text() == "changed"
    assert {Path(name).read_text() for name in ("data/a.db", "data.bak", "old/data/a.db")} == {"real"}
    assert not Path("missing").exists()


async def test_a_link_to_a_folder_above_is_refused():
    Path("data/up").symlink_to("..")
    with pytest.raises(SetupError, match="Remove the link"):
        await endpoint(command="sh data", copy="data")


async def test_the_copy_of_a_read_only_file_can_be_written_to_and_keeps_its_time():
    Path("data/a.db").chmod(0o555)
    os.utime("data/a.db", (1, 1))
    async with copying().start() as lent:
        found = Path(lent.args[-1], "a.db").stat()
    assert (found.st_mode & 0o777, found.st_mtime) == (0o755, 1)


async def test_a_database_comes_with_its_write_ahead_log():
    with closing(sqlite3.connect("live.db")) as live:
        live.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (n); INSERT INTO t VALUES (7);")
        async with copying(args=["live.db"], copy="live.db").start() as lent:
            with closing(sqlite3.connect(lent.args[-1])) as copied:
                assert copied.execute("SELECT n FROM t").fetchall() == [(7,)]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_git_finds_no_way_back_from_the_copy():
    script = "git init && git -c user.name=A -c user.email=a@b commit --allow-empty -m a"
    script += " && git worktree add ../tree && git worktree add inner"
    subprocess.run(["sh", "-c", script], cwd="data", check=True, capture_output=True)
    with pytest.raises(SetupError, match=r"worktree.*git clone"):
        await endpoint(command="sh tree", copy="tree")
    async with copying().start() as lent:
        found = [Path(lent.args[-1], name).exists() for name in (".git/HEAD", ".git/worktrees", "inner/.git")]
    assert found == [True, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "srv data.bak", "var": "A={scratch}"}, r"real data.*write \{scratch\}/data"),
        ({"command": "srv data", "copy": "data/a.db"}, "real data"),
        ({"command": "srv", "copy": "missing"}, "cannot find .*missing, its copy"),
        ({"command": "srv /", "copy": "/"}, "whole disk"),
        ({"url": "http://127.0.0.1:9/mcp"}, "--copy has no effect on a URL"),
        ({"image": "a", "args": "data"}, "--copy has no effect on an image"),
        ({"target": "notes"}, "--copy has no effect on the target notes"),
        ({"targets": {"a": {"image": "a", "copy": "data"}}, "copy": None}, "copy has no effect on an image"),
        ({"image": "a", "var": "A={scratch}", "copy": None}, "only a command has"),
    ],
)
def test_a_copy_that_would_not_be_used_is_refused(options, message):
    with pytest.raises(SetupError, match=message):
        target(**{"copy": "data"} | options)


async def test_a_cwd_that_the_copy_lacks_is_refused():
    with pytest.raises(SetupError, match=r"The copy is at \{scratch\}/data"):
        async with copying(cwd="{scratch}/date").start():
            pass
