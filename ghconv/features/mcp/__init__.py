"""The MCP servers that the operator has named. Their tools pass the same gate as our own."""
