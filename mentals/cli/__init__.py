"""The `mentals` command: one file for each subcommand, and the views of a run."""
