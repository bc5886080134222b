"""The web tools download pages from public addresses, read them, and search."""
