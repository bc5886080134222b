"""These are the native tools, with one module for each family."""
