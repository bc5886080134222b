"""A flow's Python is type-checked and run here, by Monty, which has no access to the system."""
