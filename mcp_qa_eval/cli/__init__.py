"""The command line: each command parses, calls one function of `commands`, and shows its result."""

import os
import sys

from mcp_qa_eval.core.errors import ExitStatus


def main() -> None:
    # Imported here, since Ctrl-C may come during the half second that the imports take.
    try:
        from mcp_qa_eval.cli import app

        app.main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(ExitStatus.INTERRUPTED)
    except BaseException:
        try:
            print_crash()
        finally:  # Python's own status would be 1, which means "measured, and failed".
            os._exit(ExitStatus.UNMEASURED)


def print_crash() -> None:
    """With the standard library alone, since a broken dependency may be the cause."""
    import traceback

    from mcp_qa_eval.core.secrets import redact
    from mcp_qa_eval.core.text import printable

    advice = "Error: mcp-qa-eval crashed, so there is no verdict. Please report this, with the traceback."
    print(printable(redact(traceback.format_exc())) + advice, file=sys.stderr, flush=True)
