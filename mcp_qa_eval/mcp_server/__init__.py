"""The product as an MCP server, confined to one folder, the named targets and one budget."""
