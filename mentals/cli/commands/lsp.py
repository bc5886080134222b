"""`mentals lsp` is the language server that an editor starts."""

import click

import mentals
from mentals.cli.options import built_in_flags, command


@command(click.Option(["--stdio"], is_flag=True, expose_value=False, hidden=True))  # as editors add
def lsp() -> int:
    """Serve an editor over the Language Server Protocol, on stdin and stdout."""
    from mentals.base.extras import require_extra

    require_extra("lsp", "the language server")
    from mentals.lsp.server import serve

    serve(mentals.__version__, built_in_flags())
    return 0
