"""A small model plans an instruction as a script, which then runs as a flow."""
