"""This package runs child processes: commands, code instructions and the Python kernel."""
