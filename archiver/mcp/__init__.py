"""The MCP server, a thin layer over the reader and the client. It needs the `mcp` extra. See docs/agents.md."""
