import argparse
import os
import signal
from pathlib import Path

from mcp_qa_eval.demo import DEFAULT_PORT, DEFAULT_TOKEN, NAMES, StartError


def main() -> None:
    parser = argparse.ArgumentParser("python -m mcp_qa_eval.demo", description="Serve a bundled MCP server.")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--host", default=os.environ.get("DEMO_HOST") or "127.0.0.1", help="or DEMO_HOST")
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, help="0 picks a free port")
    parser.add_argument(
        "--token", default=os.environ.get("DEMO_TOKEN") or DEFAULT_TOKEN, help="or DEMO_TOKEN"
    )
    parser.add_argument("--stdio", action="store_true", help="serve on stdin and stdout, with no token")
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--empty", action="store_true", help="start with no data")
    data.add_argument("--seed", type=Path, metavar="FILE", help="start from this seed")
    options = parser.parse_args()

    # There is nothing to save. A container's first process ignores signals that have no handler,
    # and an orderly exit would wait for the thread that reads stdin.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))

    from mcp_qa_eval.demo.serve import serve

    try:
        serve(**vars(options))
    except StartError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
