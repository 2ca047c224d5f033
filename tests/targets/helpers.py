import sys
from pathlib import Path

import anyio
import httpx

from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.targets.choose import choose_targets

SERVER = Path(__file__).with_name("server.py")
PYTHON = [sys.executable, "-I", "-S"]
SERVE = [*PYTHON, str(SERVER), "{port}"]


def target(**options):
    (only,) = choose_targets(Settings(**options))
    return only


def configured(**table):
    return target(targets={"mine": table})


async def endpoint(**options):
    async with target(**options).start() as lent:
        return lent


def get(url):
    return httpx.get(url, trust_env=False, verify=False).json()


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.02)


def refuses(url):
    try:
        httpx.get(url, trust_env=False, verify=False)
    except httpx.TransportError:
        return True
    return False


def holder(table):
    """The command of a run that starts this target, prints its URL and waits to be killed."""
    script = f"""
import anyio
from tests.targets.helpers import configured
async def main():
    async with configured(**{table!r}).start() as lent:
        print(lent.url, flush=True)
        await anyio.sleep_forever()
anyio.run(main)
"""
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(SERVER.parents[2])!r})\n{script}"]
