"""One self-contained HTML page. Jinja draws the overview; a script draws the grid and the transcripts."""

import base64
import hashlib
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from mcp_qa_eval.core.text import count, printable, shorten
from mcp_qa_eval.reports import comparison as comparing
from mcp_qa_eval.reports import sections, wording
from mcp_qa_eval.reports.changes import regressions
from mcp_qa_eval.reports.html_payload import comparison_payload, edits, run_payload
from mcp_qa_eval.results.comparison import Comparison
from mcp_qa_eval.results.run import RunResult

ASSETS = Path(__file__).parent / "assets"
SCRIPTS = ("elements.js", "search.js", "indent.js", "transcript.js", "grid.js", "dialog.js", "tables.js")


def run_html(summary: RunResult) -> Iterator[str]:
    gate = summary.run.header.gate
    return _render(
        "run.html",
        summary=summary,
        minimum=gate.min_score if gate else None,
        payload=run_payload(summary),
    )


def comparison_html(comparison: Comparison) -> Iterator[str]:
    return _render("comparison.html", comparison=comparison, payload=comparison_payload(comparison))


def _render(template: str, **values: Any) -> Iterator[str]:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda v: printable(v) if isinstance(v, str) and not isinstance(v, Markup) else v,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        words=wording,
        sections=sections,
        comparing=comparing,
        count=count,
        shorten=shorten,
        printable=printable,
        edits=edits,
        regressions=regressions,
        word_changes=_word_changes,
    )
    style = _asset("page.css")
    script = "\n".join(map(_asset, SCRIPTS))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    page = environment.get_template(template)
    return page.generate(values, style=Markup(style), script=Markup(script), policy=policy)


def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _word_changes(before: Any, after: Any) -> list[tuple[bool, str, str]]:
    """Stretches of the two texts, each with whether it is the same in both."""
    old, new = (
        re.findall(r"\S+\s*|\s+", "" if v is None else wording.value_text(v)) for v in (before, after)
    )
    return [
        (tag == "equal", "".join(old[a:b]), "".join(new[c:d]))
        for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
    ]
