"""One self-contained HTML page. Jinja draws the overview; a script draws the grid and the transcripts."""

from mcp_qa_eval.reports.html.page import comparison_html, summary_html

__all__ = ["comparison_html", "summary_html"]
