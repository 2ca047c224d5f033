"""Measures mcp-qa-eval beside its peers. docs/performance.md gives the method."""
