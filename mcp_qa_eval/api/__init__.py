"""The only wiring: one module a job, shared by the CLI, the pytest plugin and the MCP server."""
