"""A model API and an MCP server that cost little CPU, so that the runner is what gets measured."""
