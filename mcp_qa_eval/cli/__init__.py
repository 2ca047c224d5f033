"""The command line: each command parses, calls one function of `commands`, and shows its result."""

import sys


def main() -> None:
    # Imported here, since Ctrl-C may come during the half second that the imports take.
    try:
        from mcp_qa_eval.cli import app

        app.main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
