"""The MCP server that agents start, a client of the daemon."""
