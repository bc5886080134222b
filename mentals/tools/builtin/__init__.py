"""The native tools, with one module for each family."""
