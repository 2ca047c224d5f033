"""`python -m benchmarks.stand_ins records SECRET`, or `… model DELAY RATE`."""

import sys

from benchmarks.stand_ins.model import Model
from benchmarks.stand_ins.records import Records
from benchmarks.stand_ins.web import serve

_, kind, *values = sys.argv
serve(Records(*values) if kind == "records" else Model(*map(float, values)))
