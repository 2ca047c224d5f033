"""Where the benchmark finds and keeps things."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SCRIPTS = CHECKOUT / "benchmarks" / "scripts"
CACHE = CHECKOUT / ".bench_cache"
PROGRAM = Path(sys.executable).with_name("mcp-qa-eval")
