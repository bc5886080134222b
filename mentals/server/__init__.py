"""This package serves agents over HTTP and over MCP."""
