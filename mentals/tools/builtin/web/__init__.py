"""The web: which addresses may be reached, fetching, reading a page, and searching."""
