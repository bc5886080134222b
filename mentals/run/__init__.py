"""One run of a program: its inputs, its assembly, its result, and resuming it."""
