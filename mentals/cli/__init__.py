"""This package is the `mentals` command: its subcommands, its views and its use of the terminal."""
