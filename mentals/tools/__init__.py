"""The native tools, one file for each family, and plain functions as tools."""
