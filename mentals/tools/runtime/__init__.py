"""The child processes of a run: commands, code instructions and the Python kernel."""
