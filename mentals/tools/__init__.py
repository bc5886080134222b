"""This package runs what an agent calls: native tools, MCP tools, functions and code."""
