"""`mentals lsp` serves editors over the Language Server Protocol, through pygls."""
