"""Measures mcp-qa-eval beside its peers. docs/contributing.md gives the method."""
